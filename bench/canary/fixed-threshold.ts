import type { Sample } from "../../src/rollouts/sample.ts";

export type RolloutOutcome = "rolled-back" | "promoted" | "held";

const SAMPLES_PER_CHECK = 100;
const FAILURES_TO_ROLL_BACK = 5;
const PASSES_TO_PROMOTE = 10;

/**
 * A Flagger-style baseline: every `SAMPLES_PER_CHECK` samples, compares the canary's success rate with a fixed minimum.
 */
export class FixedThreshold {
  outcome: RolloutOutcome = "held";
  readonly #minSuccessPercent: number;
  #sampleCount = 0;
  #successCount = 0;
  #failedChecks = 0;
  #passedChecks = 0;

  constructor(minSuccessPercent: number) {
    this.#minSuccessPercent = minSuccessPercent;
  }

  addSample({ arm, outputErrors: flaws }: Sample): void {
    if (arm !== "canary" || this.outcome !== "held") return;
    if (flaws.length === 0) this.#successCount++;
    if (++this.#sampleCount < SAMPLES_PER_CHECK) return;
    if (100 * this.#successCount < this.#minSuccessPercent * this.#sampleCount) this.#failedChecks++;
    else this.#passedChecks++;
    this.#sampleCount = this.#successCount = 0;
    if (this.#failedChecks === FAILURES_TO_ROLL_BACK) this.outcome = "rolled-back";
    if (this.#passedChecks === PASSES_TO_PROMOTE) this.outcome = "promoted";
  }
}
