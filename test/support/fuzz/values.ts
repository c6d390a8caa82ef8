// Edge-case JSON values, and mutations that insert them into a valid document.
import * as fc from "fast-check";
import {
  ExactNumber,
  fromOrderedEntries,
  getOrderedEntries,
  isJsonObject,
  type Json,
} from "../../../src/core/json/value.ts";

export const EDGE_CASE_NUMBERS = [
  ...["0", "-0", "1", "2", "-1", "1.0", "0.5", "1e2", "1e-400", "1e400", "-1e400", "1e308"],
  ...["2147483648", "9007199254740993", "-9223372036854775809", "9".repeat(400)],
];

export const EDGE_CASE_KEYS = [
  ...["__proto__", "constructor", "toString", "toJSON", "length", "then"],
  ...["", "0", "10", "a", "a/b~", "\ud800", 'q"\\', "type", "text", "name"],
];

const EDGE_CASE_TEXTS = [
  ...[" ", "\n", "\0", "\udc00x\ud83d", "😀", "\u2060", "\u2028", "$&$1", "%", "(", "{", "[]", "null", "{{ x }}"],
  ...['{"a": 1e400}', '{"__proto__": {"a": 1}}', '{"a": "\\ud800"}', "sluice1.AAAA", "x".repeat(300)],
  ...["</think>", "<｜User｜>", "｜DSML｜", "<|im_end|>", "<|end|>", "<tool_call>", "</parameter>"],
];

export const edgeCaseKey = fc.constantFrom(...EDGE_CASE_KEYS);
export const edgeCaseText = fc.constantFrom(...EDGE_CASE_KEYS, ...EDGE_CASE_TEXTS);
export const edgeCaseNumber = fc.constantFrom(...EDGE_CASE_NUMBERS).map((literal) => new ExactNumber(literal));
export const buildObjectArbitrary = (key: fc.Arbitrary<string>, value: fc.Arbitrary<Json>, maxLength = 3) =>
  fc.array(fc.tuple(key, value), { maxLength }).map(fromOrderedEntries);

export const edgeCaseValue = fc.letrec<{ value: Json }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.oneof(fc.constantFrom(null, true, false), edgeCaseText, edgeCaseNumber),
    fc.array(tie("value"), { maxLength: 2 }),
    buildObjectArbitrary(edgeCaseKey, tie("value"), 2),
  ),
})).value;

export function nestValue(value: Json, depth: number, wrap: (inner: Json) => Json): Json {
  return depth === 0 ? value : nestValue(wrap(value), depth - 1, wrap);
}

const mutation = fc.record({
  kind: fc.constantFrom("replace", "same-type", "same-type", "null", "remove", "repeat", "add", "move", "nest"),
  targetIndex: fc.noBias(fc.nat(9999)),
  sourceIndex: fc.noBias(fc.nat(9999)),
  key: edgeCaseKey,
  text: edgeCaseText,
  number: edgeCaseNumber,
  value: edgeCaseValue,
});

type Mutation = typeof mutation extends fc.Arbitrary<infer Value> ? Value : never;

/** Applies up to three mutations to each of `documents`. */
export function addMutations(documents: fc.Arbitrary<Json>): fc.Arbitrary<Json> {
  return fc
    .tuple(documents, fc.array(mutation, { maxLength: 3 }))
    .map(([document, mutations]) => mutations.reduce(applyMutation, document));
}

function applyMutation(document: Json, change: Mutation): Json {
  const nodes = listNodes(document);
  let remainingCount = change.targetIndex % nodes.length;
  const rebuild = (node: Json): Json[] => {
    if (remainingCount-- === 0) return getReplacements(node, change, nodes[change.sourceIndex % nodes.length] as Json);
    if (Array.isArray(node)) return [node.flatMap(rebuild)];
    if (!isJsonObject(node)) return [node];
    return [
      fromOrderedEntries(
        getOrderedEntries(node).flatMap(([key, child]) =>
          rebuild(child).map((replacement): [string, Json] => [key, replacement]),
        ),
      ),
    ];
  };
  return rebuild(document)[0] ?? null;
}

function getReplacements(node: Json, { kind, key, text, number, value, sourceIndex }: Mutation, other: Json): Json[] {
  switch (kind) {
    case "same-type":
      if (typeof node === "boolean") return [!node];
      return [typeof node === "string" ? text : typeof node === "number" ? number : Array.isArray(node) ? [] : {}];
    case "null":
      return [null];
    case "remove":
      return [];
    case "repeat":
      return [node, node];
    case "add":
      return [
        isJsonObject(node) ? fromOrderedEntries([...getOrderedEntries(node), [key, value]]) : [node, value].flat(),
      ];
    case "move":
      return [other];
    case "nest":
      return [nestValue(node, sourceIndex % 140, (inner) => [inner])];
    default:
      return [value];
  }
}

function listNodes(node: Json): Json[] {
  const children = Array.isArray(node)
    ? node
    : isJsonObject(node)
      ? getOrderedEntries(node).map(([, child]) => child)
      : [];
  return [node, ...children.flatMap(listNodes)];
}
