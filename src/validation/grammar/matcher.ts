// An Earley recognizer over a Thompson NFA. States are built on first use, and transitions between closures are cached
// as in a lazy DFA. It never backtracks, so a regex without lookarounds takes linear time.
import type { StepBudget } from "../step-budget.ts";
import { ANY_CHARACTER, type CharacterSet, createRepetition, createSequence, type Expression } from "./expression.ts";

/** These also bound memory, to about 5 bytes a step. */
const STEPS_PER_STATE = 35;
const STEPS_PER_CALL = 20;
const STEPS_PER_CHARACTER = 1;
const STEPS_PER_RUN = 30;
const STEPS_PER_CLOSURE = 20;
const STEPS_PER_SEED = 4;
const STEPS_PER_ITEM = 1.5;
const STEPS_PER_AMBIGUOUS_ITEM = 4;

/** Matches `expression` and goes on to `next`. Without a `next`, the enclosing rule is complete. */
interface State {
  id: number;
  expression: Expression;
  next: State | undefined;
  successors: (State | undefined)[] | undefined;
  /** The last closure that visited this state, and under which calls. */
  closureId: number;
  firstCall: Call | undefined;
  otherCalls: Set<Call> | undefined;
}

/** A rule that was entered at one offset, and the items that resume when it completes. */
interface Call {
  id: number;
  callers: Item[];
  startClosureId: number;
  endClosureId: number;
}

interface Item {
  state: State | undefined;
  call: Call;
}

/** An item that waits for a character. `state` is where it goes after that. */
interface ScanItem extends Item {
  set: CharacterSet;
}

interface Closure {
  items: ScanItem[];
  /** The cost of testing one character against all `items`. */
  steps: number;
  isAccepting: boolean;
  /** It evaluated no lookaround, so it is the same at any offset but the text's start and end. */
  isReusable: boolean;
  /** The reusable closures that follow, by code point. */
  transitions: Map<number, Closure> | undefined;
}

export class Matcher {
  readonly #budget: StepBudget;
  readonly #start: State;
  readonly #isSearch: boolean;
  readonly #maxTextLength: number;
  /** The first state of each rule or lookaround, and a rule's latest call. */
  readonly #entries = new Map<Expression, { state: State; call?: Call }>();
  /** The reusable closures, by their seeds. */
  readonly #closures = new Map<string, Closure>();
  readonly #rootCall: Call;
  #lastId = 0;

  /**
   * In "search" mode a match may be anywhere in the text. In "full" mode it must cover the text. No text may be longer
   * than `maxTextLength`: a repetition that allows that many iterations is not counted, which saves a state for each.
   */
  constructor(expression: Expression, mode: "search" | "full", budget: StepBudget, maxTextLength = Infinity) {
    this.#budget = budget;
    this.#maxTextLength = maxTextLength;
    this.#rootCall = this.#createCall(0);
    this.#isSearch = mode === "search";
    const root = this.#isSearch ? createSequence(createRepetition(ANY_CHARACTER), expression) : expression;
    this.#start = this.#createState(root, undefined);
  }

  test(text: string): boolean {
    return this.#run(this.#start, text, 0, false, this.#isSearch);
  }

  #run(start: State, text: string, startOffset: number, isBackward: boolean, acceptsPrefix: boolean): boolean {
    this.#budget.spend(STEPS_PER_RUN);
    const endOffset = isBackward ? 0 : text.length;
    let offset = startOffset;
    let closure = this.#computeClosure([{ state: start, call: this.#rootCall }], text, offset, isBackward);
    while (offset !== endOffset && closure.items.length > 0 && !(acceptsPrefix && closure.isAccepting)) {
      this.#budget.spend(STEPS_PER_CHARACTER);
      const code = isBackward ? getCodePointBefore(text, offset) : (text.codePointAt(offset) as number);
      offset += (code > 0xffff ? 2 : 1) * (isBackward ? -1 : 1);
      const cached = offset === endOffset ? undefined : closure.transitions?.get(code);
      closure = cached ?? this.#advance(closure, code, text, offset, isBackward);
    }
    return closure.isAccepting && (acceptsPrefix || offset === endOffset);
  }

  /** The closure at `offset`, which `previous` reaches by consuming `code`. */
  #advance(previous: Closure, code: number, text: string, offset: number, isBackward: boolean): Closure {
    this.#budget.spend(previous.steps);
    const seeds = previous.items.filter(({ set }) => set.has(code));
    if (offset === 0 || offset === text.length) return this.#computeClosure(seeds, text, offset, isBackward);
    this.#budget.spend(STEPS_PER_CLOSURE + STEPS_PER_SEED * seeds.length);
    const key = seeds.map(({ state, call }) => `${state?.id}:${call.id}`).join();
    const closure = this.#closures.get(key) ?? this.#computeClosure(seeds, text, offset, isBackward);
    if (closure.isReusable) {
      this.#closures.set(key, closure);
      previous.transitions ??= new Map();
      previous.transitions.set(code, closure);
    }
    return closure;
  }

  /** Follows every transition that consumes no character. */
  #computeClosure(seeds: Item[], text: string, offset: number, isBackward: boolean): Closure {
    const id = ++this.#lastId;
    const closure: Closure = { items: [], steps: 0, isAccepting: false, isReusable: true, transitions: undefined };
    // Reversed, so that consecutive closures list their items in the same order.
    const pending = seeds.toReversed();
    for (let item = pending.pop(); item; item = pending.pop()) {
      this.#budget.spend(STEPS_PER_ITEM);
      const { state, call } = item;
      if (!state) {
        if (call.endClosureId !== id) for (const caller of call.callers) pending.push(caller);
        call.endClosureId = id;
        closure.isAccepting ||= call === this.#rootCall;
        continue;
      }
      if (!this.#markVisited(state, call, id)) continue;
      const { expression, next } = state;
      if (expression.type === "character") {
        closure.items.push({ state: next, call, set: expression });
        closure.steps += expression.steps;
      } else if (expression.type === "rule" && expression.isRecursive) {
        this.#enterRule(expression, { state: next, call }, id, pending);
      } else if (expression.type === "anchor") {
        if (offset !== (expression.edge === "start" ? 0 : text.length)) continue;
        pending.push({ state: next, call });
      } else if (expression.type === "lookaround") {
        closure.isReusable = false;
        const isMatch = this.#run(this.#getEntry(expression).state, text, offset, expression.isBehind, true);
        if (isMatch !== expression.isNegated) pending.push({ state: next, call });
      } else {
        state.successors ??= this.#expandState(state, isBackward);
        for (const successor of state.successors) pending.push({ state: successor, call });
      }
    }
    return closure;
  }

  /** False if this closure has already visited `state` under `call`. */
  #markVisited(state: State, call: Call, closureId: number): boolean {
    if (state.closureId !== closureId) {
      state.closureId = closureId;
      state.firstCall = call;
      state.otherCalls = undefined;
      return true;
    }
    if (state.firstCall === call) return false;
    this.#budget.spend(STEPS_PER_AMBIGUOUS_ITEM);
    state.otherCalls ??= new Set();
    return state.otherCalls.size < state.otherCalls.add(call).size;
  }

  #enterRule(rule: Expression & { body: Expression }, caller: Item, closureId: number, pending: Item[]): void {
    const entry = this.#getEntry(rule);
    if (entry.call?.startClosureId !== closureId) {
      entry.call = this.#createCall(closureId);
      pending.push({ state: entry.state, call: entry.call });
    }
    this.#budget.spend(STEPS_PER_AMBIGUOUS_ITEM);
    entry.call.callers.push(caller);
    // The rule has already matched the empty string.
    if (entry.call.endClosureId === closureId) pending.push(caller);
  }

  #expandState(state: State, isBackward: boolean): (State | undefined)[] {
    const { expression, next } = state;
    if (expression.type === "rule") return [this.#createState(expression.body, next)];
    if (expression.type === "alternation") return expression.options.map((option) => this.#createState(option, next));
    if (expression.type === "sequence") {
      const lastToFirst = isBackward ? expression.items : expression.items.toReversed();
      return [lastToFirst.reduce<State | undefined>((rest, item) => this.#createState(item, rest), next)];
    }
    if (expression.type !== "repetition" || expression.max === 0) return [next];
    const { body, min, max } = expression;
    if (max >= this.#maxTextLength && min <= 1) {
      const loop = min === 0 ? state : this.#createState(expression, next);
      const first = this.#createState(body, loop);
      loop.successors = [first, next];
      return min === 0 ? loop.successors : [first];
    }
    const rest = max === 1 ? next : this.#createState(createRepetition(body, Math.max(0, min - 1), max - 1), next);
    const first = this.#createState(body, rest);
    return min === 0 ? [first, next] : [first];
  }

  #getEntry(owner: Expression & { body: Expression }): { state: State; call?: Call } {
    let entry = this.#entries.get(owner);
    if (!entry) {
      entry = { state: this.#createState(owner.body, undefined) };
      this.#entries.set(owner, entry);
    }
    return entry;
  }

  #createState(expression: Expression, next: State | undefined): State {
    this.#budget.spend(STEPS_PER_STATE);
    return {
      id: ++this.#lastId,
      expression,
      next,
      successors: undefined,
      closureId: 0,
      firstCall: undefined,
      otherCalls: undefined,
    };
  }

  #createCall(startClosureId: number): Call {
    this.#budget.spend(STEPS_PER_CALL);
    return { id: ++this.#lastId, callers: [], startClosureId, endClosureId: 0 };
  }
}

function getCodePointBefore(text: string, offset: number): number {
  const pair = text.codePointAt(offset - 2) ?? 0;
  return pair > 0xffff ? pair : text.charCodeAt(offset - 1);
}
