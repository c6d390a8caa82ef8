import type { Message } from "../../core/conversation.ts";
import { GatewayError } from "../../core/errors.ts";
import { formatNumber } from "../../core/format.ts";
import { meterJson, tryParseJson, type ValueMeter } from "../../core/json/parse.ts";
import { isJsonObject, type Json } from "../../core/json/value.ts";
import { assertWithinLimit, getLimitFactor } from "../../core/request-limits.ts";

const BASE_VALUE_LIMIT = 90_000;
const BASE_MESSAGE_LIMIT = 12_000;
/** Starting to parse a call's arguments costs about as much as this many values. */
const VALUES_PER_CALL = 2;
/** Arguments that are not JSON cost an exception. Finding them costs a parse, so only a long history is searched. */
const VALUES_PER_INVALID_CALL = 32;
const UNCHECKED_CALL_COUNT = 2000;
/** The cost of decrypting one reasoning item. */
export const VALUES_PER_DECRYPTION = 40;
/** No JSON text counts as more values than this for each character. */
const MAX_VALUES_PER_CHARACTER = 3;

/** Counts a request's JSON values before they are built, since most of the work on a request is per value. */
export class ValueCounter {
  readonly #limit: number;
  readonly #messageLimit: number;
  readonly #onValues: ValueMeter | undefined;
  #count = 0;

  constructor(bodyLength: number, onValues?: ValueMeter) {
    this.#limit = Math.floor(BASE_VALUE_LIMIT * getLimitFactor(bodyLength));
    this.#messageLimit = Math.floor(BASE_MESSAGE_LIMIT * getLimitFactor(bodyLength));
    this.#onValues = onValues;
  }

  /** Throws a 413 past the limit. */
  readonly addValues: ValueMeter = (count) => {
    this.addWork(count);
    this.#onValues?.(count);
  };

  /** Like `addValues`, for work that keeps no memory. */
  addWork(count: number): void {
    this.#count += count;
    if (this.#count <= this.#limit) return;
    throw new GatewayError(
      "too-large",
      `The request body, with the arguments of its tool calls, counts as at least ${formatNumber(this.#count)} JSON values; ` +
        `the limit for a body of this size is ${formatNumber(this.#limit)}.`,
    );
  }

  /** A message costs far more to decode and render than its few values. Throws a 400 past the limit. */
  checkMessageCount(body: Json): void {
    for (const param of ["messages", "input"]) {
      const items = isJsonObject(body) ? body[param] : undefined;
      if (Array.isArray(items)) assertWithinLimit(param, "items", items.length, this.#messageLimit);
    }
  }

  /** Counts the values in the arguments of past calls, which the family will parse. */
  addArguments(messages: Message[]): void {
    const texts: string[] = [];
    for (const message of messages) {
      if (message.role === "assistant") for (const call of message.calls) texts.push(call.arguments);
    }
    this.addWork(texts.length * VALUES_PER_CALL);
    const length = texts.reduce((sum, text) => sum + text.length, 0);
    const isSmall = this.#count + length * MAX_VALUES_PER_CHARACTER <= BASE_VALUE_LIMIT;
    if (isSmall && texts.length <= UNCHECKED_CALL_COUNT) return;
    for (const [index, text] of texts.entries()) {
      meterJson(text, this.addValues);
      if (index >= UNCHECKED_CALL_COUNT && tryParseJson(text) === undefined) this.addWork(VALUES_PER_INVALID_CALL);
      // Some families parse arguments that were encoded twice.
      const inner = text.trimStart().startsWith('"') ? tryParseJson(text) : undefined;
      if (typeof inner === "string") meterJson(inner, this.addValues);
    }
  }
}
