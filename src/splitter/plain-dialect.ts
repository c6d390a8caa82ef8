import type { Dialect } from "./dialect.ts";

/** A dialect without markup: all output is content. */
export const plainDialect: Dialect = {
  markers: [],
  endTokens: [],
  specialTokens: [],
  framingNewlines: false,
  entities: [],
};
