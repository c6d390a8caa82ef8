/** A step is about half of a simple statement. */
const BASE_STEP_LIMIT = 3_000_000;
/** The length of any one string, the rendered output included. */
const BASE_LENGTH_LIMIT = 3_000_000;
const CHARACTERS_PER_STEP = 32;

/** Limits the CPU time and the string lengths of one rendering, or of several that share it. */
export class RenderBudget {
  readonly #getLimitFactor: () => number;
  #limitFactor: number | undefined;
  #stepCount = 0;

  /** `getLimitFactor` scales both limits. It is called at most once, when a base limit is first exceeded. */
  constructor(getLimitFactor: () => number = () => 1) {
    this.#getLimitFactor = getLimitFactor;
  }

  spend(steps: number): void {
    // V8 would allocate on every update of a fractional counter.
    if (steps > 0) this.#stepCount += Math.ceil(steps);
    if (this.#stepCount > BASE_STEP_LIMIT) this.#checkLimit(this.#stepCount, BASE_STEP_LIMIT, "steps");
  }

  spendOnCharacters(count: number): void {
    this.spend(count / CHARACTERS_PER_STEP);
  }

  checkLength(length: number): void {
    if (length > BASE_LENGTH_LIMIT) this.#checkLimit(length, BASE_LENGTH_LIMIT, "characters");
  }

  #checkLimit(count: number, baseLimit: number, unit: string): void {
    this.#limitFactor ??= this.#getLimitFactor();
    const limit = Math.floor(baseLimit * this.#limitFactor);
    if (count <= limit) return;
    const [formattedCount, formattedLimit] = [count, limit].map((number) => number.toLocaleString("en-US"));
    throw new Error(`rendering takes at least ${formattedCount} ${unit}; the limit is ${formattedLimit}`);
  }
}
