/** The global variables that `transformers` provides to every template. */
import type { RenderBudget } from "./budget.ts";
import { toPlainString } from "./serialize.ts";
import { createDict, createRange, type Dict, getEntries, isDict, Namespace, toNumber, type Value } from "./values.ts";

/** Thrown when the template calls `raise_exception`. */
export class TemplateRaisedError extends Error {}

/** The entries of a call to `dict()` or `namespace()`: those of the first argument, then the keyword arguments. */
function collectEntries(budget: RenderBudget, [first]: Value[], kwargs: Dict): [string, Value][] {
  return [...(isDict(first) ? getEntries(budget, first) : []), ...getEntries(budget, kwargs)];
}

/** In UTC and in English, as on a server with no locale. */
function strftime(format: string, now: Date): string {
  const iso = now.toISOString();
  const formatDate = (options: Intl.DateTimeFormatOptions): string =>
    now.toLocaleString("en-US", { ...options, timeZone: "UTC" });
  const fields: Record<string, () => string> = {
    Y: () => iso.slice(0, 4),
    y: () => iso.slice(2, 4),
    m: () => iso.slice(5, 7),
    d: () => iso.slice(8, 10),
    H: () => iso.slice(11, 13),
    M: () => iso.slice(14, 16),
    S: () => iso.slice(17, 19),
    B: () => formatDate({ month: "long" }),
    b: () => formatDate({ month: "short" }),
    A: () => formatDate({ weekday: "long" }),
    a: () => formatDate({ weekday: "short" }),
    "%": () => "%",
  };
  return format.replace(/%(-?)([a-zA-Z%])/g, (directive, unpadded: string, code: string) => {
    const field = fields[code]?.() ?? directive;
    return unpadded ? field.replace(/^0/, "") : field;
  });
}

const GLOBAL_VALUES: Dict = {
  true: true,
  True: true,
  false: false,
  False: false,
  none: null,
  None: null,
  namespace: (budget, args, kwargs) => new Namespace(collectEntries(budget, args, kwargs)),
  dict: (budget, args, kwargs) => createDict(collectEntries(budget, args, kwargs)),
  range(budget, args) {
    const [start = 0, stop, step = 1] = args.map(toNumber);
    return stop === undefined ? createRange(budget, 0, start, 1) : createRange(budget, start, stop, step);
  },
  strftime_now: (budget, [format]) => strftime(toPlainString(budget, format), new Date()),
  raise_exception(budget, [message]) {
    throw new TemplateRaisedError(toPlainString(budget, message));
  },
};

export const GLOBALS: ReadonlyMap<string, Value> = new Map(Object.entries(GLOBAL_VALUES));
