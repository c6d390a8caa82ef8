/** A schema, pattern or grammar is malformed, unsupported or too expensive, so validity cannot be decided. */
export class UndecidableError extends Error {}

/**
 * Bounds the work that a client's schemas and grammars cause. Work is counted, because a Worker's clock does not
 * advance while it computes. A step is about 25 ns of CPU.
 */
export class StepBudget {
  readonly #stepLimit: number;
  #stepCount = 0;

  constructor(stepLimit: number) {
    this.#stepLimit = stepLimit;
  }

  spend(steps: number): void {
    this.#stepCount += steps;
    if (this.#stepCount > this.#stepLimit)
      throw new UndecidableError(`the request's limit of ${this.#stepLimit} validation steps is exceeded`);
  }
}
