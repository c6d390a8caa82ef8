import { expect, test } from "vitest";
import { AhoCorasick, createPatterns, type TrieNode } from "../../../src/splitter/aho-corasick.ts";
import { ArgumentTypes } from "../../../src/splitter/tool-call-parser/argument-types.ts";

const countNodes = (node: TrieNode<null>): number =>
  [...(node.children?.values() ?? [])].reduce((sum, child) => sum + countNodes(child), 1);

test("long stop strings build only the nodes that the output reaches", () => {
  const automaton = new AhoCorasick(
    createPatterns(
      [..."abcdefghijklmnop"].map((letter) => letter.repeat(1000)),
      null,
    ),
  );
  automaton.getNextNode(automaton.getNextNode(automaton.root, 97), 97);
  expect(countNodes(automaton.root)).toBe(18);
});

test("many arguments of a wide union visit a bounded number of subschemas", () => {
  let visitCount = 0;
  const createBranch = () => ({
    get type() {
      visitCount++;
      return "integer";
    },
  });
  const parameters = { additionalProperties: { anyOf: Array.from({ length: 5000 }, createBranch) } };
  const types = new ArgumentTypes();
  for (let index = 0; index < 200; index++) types.getAllowed(parameters, `key${index}`);
  expect(visitCount).toBeLessThan(50_000);
  expect(types.getAllowed(parameters, "key0")).toEqual(["integer"]);
});
