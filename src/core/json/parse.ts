import { ExactNumber, type Json, type JsonObject, setKeyOrder } from "./value.ts";

/** Deeper JSON is rejected, so code that walks a parsed value can safely recurse. */
export const MAX_JSON_DEPTH = 128;

/** An array or object in the text. Keys remain undecoded offsets until a member needs a repair. */
interface Container {
  parent: Container | undefined;
  /** The parent's `member` at which this container starts. */
  slot: number;
  isArray: boolean;
  /** The member being read: an index in an array, the offset of a key in an object. */
  member: number;
  keyOffsets: number[];
  hasIntegerKey: boolean;
  /** A hash of its keys so far. */
  keyHash: number;
  /** Each key, with the offset of its last occurrence. */
  keys?: Map<string, number>;
  value?: Json;
}

interface Repairs {
  numbers: { container: Container; slot: number; text: string }[];
  reordered: Container[];
}

/** Receives the count of values, in batches, before they are allocated. It may throw to abort parsing. */
export type ValueMeter = (values: number) => void;

const METER_BATCH_SIZE = 1024;
/** The cost of recording a repair to a number or an object, in units of one plain value. */
const VALUES_PER_REPAIR = 4;
/** V8 builds a hidden class for each new sequence of keys, and a hash table for an object with many. Both are slow. */
const VALUES_PER_SLOW_KEY = 4;
const MAX_FAST_KEYS = 128;
/** Key sequences are tracked only after this many values, so ordinary requests do not pay for it. */
const UNTRACKED_VALUES = 16 * 1024;
/** The additional cost of a number that must be formatted as a float. */
const VALUES_PER_FRACTION = 2;

const NUMBER = /-?\d[\d.eE+-]*/y;

/**
 * Parses JSON, preserving number literals and key order. `JSON.parse` builds the value, and the numbers and objects
 * that it alters are then repaired. Throws a `SyntaxError` if `text` is invalid or deeper than `MAX_JSON_DEPTH`.
 */
export function parseJson(text: string, meter?: ValueMeter): Json {
  const root = createContainer(undefined, true);
  // Scan first, so that excessive nesting is rejected before anything is allocated.
  const { numbers, reordered } = scanForRepairs(text, root, meter);
  const holder: [Json] = [JSON.parse(text)];
  if (numbers.length === 0 && reordered.length === 0) return holder[0];
  root.value = holder;

  const decodeKey = (offset: number): string => JSON.parse(text.slice(offset, findStringEnd(text, offset)));
  const getKeys = (object: Container): Map<string, number> => {
    object.keys ??= new Map(object.keyOffsets.map((offset) => [decodeKey(offset), offset]));
    return object.keys;
  };
  /** Returns the member's owner and key. Undefined if a duplicate key replaced the member or one of its ancestors. */
  const locateMember = (container: Container, slot: number): [JsonObject, string] | undefined => {
    const key = container.isArray ? String(slot) : decodeKey(slot);
    const owner = getParsedValue(container);
    return owner && (container.isArray || getKeys(container).get(key) === slot) ? [owner, key] : undefined;
  };
  const getParsedValue = (container: Container): JsonObject | null => {
    if (container.value === undefined) {
      const location = container.parent && locateMember(container.parent, container.slot);
      container.value = location?.[0][location[1]] ?? null;
    }
    return container.value as JsonObject | null;
  };

  for (const { container, slot, text: literal } of numbers) {
    const location = locateMember(container, slot);
    // Copy the literal, because a slice would retain all of `text`.
    if (location) location[0][location[1]] = new ExactNumber(JSON.parse(`"${literal}"`));
  }
  for (const container of reordered) {
    const object = getParsedValue(container);
    if (object) setKeyOrder(object, [...getKeys(container).keys()]);
  }
  return holder[0];
}

/** Like `parseJson`, but returns undefined for invalid text. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Reports to `meter` the counts that `parseJson` would, without building the value. */
export function meterJson(text: string, meter: ValueMeter): void {
  try {
    scanForRepairs(text, createContainer(undefined, true), meter);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
}

function createContainer(parent: Container | undefined, isArray: boolean): Container {
  return { parent, slot: parent?.member ?? 0, isArray, member: 0, keyOffsets: [], hasIntegerKey: false, keyHash: 0 };
}

/** Finds what `JSON.parse` would alter. Also meters invalid text, and stops early only where `JSON.parse` must fail. */
function scanForRepairs(text: string, root: Container, meter?: ValueMeter): Repairs {
  const repairs: Repairs = { numbers: [], reordered: [] };
  let container = root;
  let depth = 0;
  let lastStringOffset = 0;
  let unmeteredCount = 0;
  let meteredCount = 0;
  let isAfterNumber = false;
  let keySequences: Set<number> | undefined;
  for (let offset = 0; offset < text.length; offset++) {
    const char = text[offset] as string;
    if (char === '"') {
      lastStringOffset = offset;
      offset = findStringEnd(text, offset) - 1;
    } else if (char === ":") {
      container.member = lastStringOffset;
      const isSlow =
        container.keyOffsets.push(lastStringOffset) > MAX_FAST_KEYS ||
        (keySequences !== undefined && addKeySequence(keySequences, container, text, lastStringOffset, offset));
      const first = text[lastStringOffset + 1] as string;
      // Otherwise each of several consecutive colons would hash the same text again.
      lastStringOffset = offset;
      unmeteredCount += isSlow ? VALUES_PER_SLOW_KEY : 1;
      if (isDigit(first) || first === "\\") container.hasIntegerKey = true;
      isAfterNumber = false;
    } else if (char === ",") {
      if (!container.isArray) continue;
      container.member++;
      unmeteredCount++;
      isAfterNumber = false;
    } else if (char === "{" || char === "[") {
      if (++depth > MAX_JSON_DEPTH) throw new SyntaxError(`JSON is nested more than ${MAX_JSON_DEPTH} levels deep`);
      container = createContainer(container, char === "[");
    } else if (char === "}" || char === "]") {
      if (--depth < 0) break;
      if (container.keyOffsets.length === 0) unmeteredCount++;
      if (container.hasIntegerKey) {
        repairs.reordered.push(container);
        unmeteredCount += VALUES_PER_REPAIR + container.keyOffsets.length;
      }
      container = container.parent ?? root;
    } else if (char === "-" || isDigit(char)) {
      if (isAfterNumber) break;
      isAfterNumber = true;
      NUMBER.lastIndex = offset;
      const literal = NUMBER.exec(text)?.[0] ?? char;
      if (String(Number(literal)) !== literal) {
        repairs.numbers.push({ container, slot: container.member, text: literal });
        unmeteredCount += VALUES_PER_REPAIR;
      }
      if (literal.includes(".")) unmeteredCount += VALUES_PER_FRACTION;
      offset += literal.length - 1;
    }
    if (meter && unmeteredCount >= METER_BATCH_SIZE) {
      meter(unmeteredCount);
      meteredCount += unmeteredCount;
      if (meteredCount > UNTRACKED_VALUES) keySequences ??= new Set();
      unmeteredCount = 0;
    }
  }
  meter?.(unmeteredCount);
  return repairs;
}

/** Adds the key from `start` to `end` to `object.keyHash`. Returns true if that key sequence is not yet in `seen`. */
function addKeySequence(seen: Set<number>, object: Container, text: string, start: number, end: number): boolean {
  let hash = object.keyHash;
  for (let index = start; index < end; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  object.keyHash = hash;
  return seen.size < seen.add(hash >> 1).size;
}

function isDigit(char: string): boolean {
  return char >= "0" && char <= "9";
}

/** Returns the offset just past the string that opens at `start`. */
function findStringEnd(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let before = quote - 1;
    while (text[before] === "\\") before--;
    if ((quote - before) % 2 === 1) return quote + 1;
  }
  return text.length;
}
