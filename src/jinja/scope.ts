import type { RenderBudget } from "./budget.ts";
import { GLOBALS } from "./globals.ts";
import type { Dict, Value } from "./values.ts";

/** A lexical scope of one rendering. The outermost scope falls back to `GLOBALS`. */
export class Scope {
  readonly budget: RenderBudget;
  readonly #parent: Scope | undefined;
  /** The first variable is stored inline: most scopes are loop iterations with only one, and a `Map` is slow to create. */
  #firstName: string | undefined;
  #firstValue: Value;
  #others: Map<string, Value> | undefined;

  constructor(budget: RenderBudget, parent?: Scope) {
    this.budget = budget;
    this.#parent = parent;
  }

  createChild(): Scope {
    return new Scope(this.budget, this);
  }

  get(name: string): Value {
    if (name === this.#firstName) return this.#firstValue;
    const value = this.#others?.get(name);
    if (value !== undefined || this.#others?.has(name)) return value;
    return this.#parent ? this.#parent.get(name) : GLOBALS.get(name);
  }

  set(name: string, value: Value): void {
    this.#firstName ??= name;
    if (name === this.#firstName) {
      this.#firstValue = value;
    } else {
      this.#others ??= new Map();
      this.#others.set(name, value);
    }
  }

  setAll(variables: Dict): this {
    for (const [name, value] of Object.entries(variables)) this.set(name, value);
    return this;
  }
}
