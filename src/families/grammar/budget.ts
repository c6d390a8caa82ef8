import { createBadRequestError } from "../../core/errors.ts";
import { formatNumber } from "../../core/format.ts";

/** References and unions can expand a small schema without bound. */
const MAX_EXPANDED_SIZE = 2_500_000;
const MAX_COMPILE_COST = 2_000_000;
/** The size charged for one JSON value, in addition to the characters of its strings. */
export const NODE_SIZE = 16;

type SchemaParam = "tools" | "response_format";

/** Counts the work of building one grammar. Every step is charged before it runs. */
export class GrammarBudget {
  /** The request parameter whose schemas are being read, for error messages. */
  param: SchemaParam = "tools";
  #size = 0;
  #compileCost = 0;

  /** Charges the gateway's own work, in characters read or written. */
  spend(size: number): void {
    this.#size += size;
    if (this.#size > MAX_EXPANDED_SIZE) this.#rejectExcess("expanded size", this.#size, MAX_EXPANDED_SIZE);
  }

  /** Charges the work of the cluster's grammar compiler, in rules. */
  spendOnCompilation(ruleCount: number): void {
    this.#compileCost += ruleCount;
    if (this.#compileCost > MAX_COMPILE_COST) this.#rejectExcess("rule count", this.#compileCost, MAX_COMPILE_COST);
  }

  reject(reason: string): never {
    throw createBadRequestError(this.param, `A schema in ${this.param} ${reason}.`);
  }

  #rejectExcess(measure: string, value: number, limit: number): never {
    this.reject(
      `makes too large a grammar: its ${measure} is at least ${formatNumber(value)}; the limit is ${formatNumber(limit)}`,
    );
  }
}
