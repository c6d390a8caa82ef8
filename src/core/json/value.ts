/**
 * JSON values that preserve number literals and key order, unlike `JSON.parse`. Models were trained on Python's JSON,
 * where `1.0` differs from `1`, integers have any size, and the key "10" may precede "2".
 */
export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

/** A number whose literal would change in a round trip through a double: `1.0`, `1e2`, a 64-bit id. */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON(): number {
    return Number(this.text);
  }
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** JavaScript enumerates integer-like keys first, so the source order of an object with such keys is stored here. */
const keyOrders = new WeakMap<JsonObject, string[]>();

export function setKeyOrder(object: JsonObject, keys: string[]): void {
  keyOrders.set(object, keys);
}

/** Returns the entries of `object` in source order. */
export function getOrderedEntries(object: JsonObject): [string, Json][] {
  return keyOrders.get(object)?.map((key) => [key, object[key] as Json]) ?? Object.entries(object);
}

const STARTS_WITH_DIGIT = /^\d/;

/** The inverse of `getOrderedEntries`. */
export function fromOrderedEntries(entries: [string, Json][]): JsonObject {
  if (!entries.some(([key]) => STARTS_WITH_DIGIT.test(key))) return Object.fromEntries(entries);
  const keys = [...new Set(entries.map(([key]) => key))];
  // Assigning a new key such as "1000" makes V8 allocate an array of that length. Its JSON parser uses a hash table.
  const object: JsonObject = JSON.parse(`{${keys.map((key) => `${JSON.stringify(key)}:null`).join()}}`);
  for (const [key, value] of entries) object[key] = value;
  setKeyOrder(object, keys);
  return object;
}
