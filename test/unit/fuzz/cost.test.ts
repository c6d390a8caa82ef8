// Generated requests that multiply a small input. Each must be served or rejected within a counted amount of work.
import * as fc from "fast-check";
import { expect } from "vitest";
import { GatewayError } from "../../../src/core/errors.ts";
import { meterJson } from "../../../src/core/json/parse.ts";
import { measureJson } from "../../../src/core/json/write.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { compileTemplate } from "../../../src/jinja/program.ts";
import {
  buildCallHistory,
  buildList,
  buildObject,
  buildRequiredObject,
  buildTool,
  countReads,
  prepareRequest,
} from "../../support/cost/harness.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";

const MAX_TEMPLATE_READS = 10_000_000;
const MAX_SCHEMA_READS = 2_000_000;

const family = fc.constantFrom(...[...FAMILIES.keys()].filter((name) => name !== "generic"));
const size = fc.constantFrom(1, 30, 1000, 9000);

const TARGETS: ((count: number) => unknown)[] = [
  (count) => ({ type: "string", pattern: "a".repeat(count) }),
  (count) => ({ const: { a: buildList(count, () => [1]) } }),
  (count) => ({ anyOf: [...buildList(count, () => false), { type: "string" }] }),
  (count) => ({ anyOf: buildList(count, () => true) }),
  (count) => ({ anyOf: [{ not: buildObject(count, 0) }, {}] }),
  (count) => ({ allOf: buildList(2, () => ({ type: [...buildList(count, String), "null"] })) }),
  (count) => ({ enum: [1, ...buildList(count, String)] }),
  (count) => ({ type: "object", required: buildList(count, String) }),
  (count) => ({ type: "array", unknown: buildList(count, () => 0), items: { type: "string", maxLength: 9 } }),
  (count) => buildObject(count, 0),
];
const REFERENCE = { $ref: "#/$defs/target" };
const MULTIPLIERS: ((count: number) => object)[] = [
  (count) => buildRequiredObject(buildObject(count, REFERENCE)),
  (count) => buildRequiredObject(buildObject(count, { ...REFERENCE, minLength: 1 })),
  (count) => buildRequiredObject({ a: { allOf: buildList(count, () => REFERENCE) } }),
  (count) => ({
    anyOf: buildList(count, (index) => buildRequiredObject({ [`k${index}`]: { type: "string" }, a: REFERENCE })),
  }),
];
const schemaCase = fc.tuple(family, fc.constantFrom(...TARGETS), size, fc.constantFrom(...MULTIPLIERS), size);

defineFuzzTest("a grammar takes a bounded number of reads of its schema", 30, schemaCase, (testCase) => {
  const [familyName, buildTarget, targetSize, buildRoot, referenceCount] = testCase;
  const schema = { ...buildRoot(Math.min(referenceCount, 2000)), $defs: { target: buildTarget(targetSize) } };
  const { value, counter } = countReads(JSON.parse(JSON.stringify(schema)), MAX_SCHEMA_READS);
  const result = prepareRequest(familyName, { tools: [buildTool("f", value)] });
  expect(counter.reads).toBeLessThan(MAX_SCHEMA_READS);
  if (!(result instanceof GatewayError)) expect(result.grammar?.length).toBeLessThanOrEqual(1_000_000);
});

const patternPart = fc.string({ unit: fc.constantFrom(..."[]\\^$(a"), minLength: 1, maxLength: 4 });

defineFuzzTest(
  "a repeated pattern grows by a constant in the grammar",
  30,
  fc.tuple(patternPart, size),
  ([part, count]) => {
    const schema = { type: "string", pattern: part.repeat(count * 10) };
    const result = prepareRequest("deepseek-v4", {
      response_format: { type: "json_schema", json_schema: { name: "r", schema } },
    });
    expect(result).not.toBeInstanceOf(GatewayError);
    expect((result as { grammar: string }).grammar.length).toBeLessThan(JSON.stringify(schema).length + 1000);
  },
);

const historyCase = fc.tuple(family, fc.constantFrom("a", "&", '"'), size, size);

defineFuzzTest("a prompt is at most 3 million characters for a history under 2 MB", 30, historyCase, (testCase) => {
  const [familyName, character, nameLength, resultCount] = testCase;
  const results = buildList(resultCount, () => ({ role: "tool", tool_call_id: "c", content: "" }));
  const messages = [...buildCallHistory(["{}"], character.repeat(nameLength * 10)), ...results];
  const result = prepareRequest(familyName, { messages });
  if (result instanceof GatewayError) expect(result.message).toMatch(/the limit is (3,000,000|16,384)/);
  else expect(result.prompt.segments.join("").length).toBeLessThanOrEqual(3_000_000);
});

const LOOP_BODIES = [
  "",
  "{{ m.content }}",
  "{% if m in messages[:50] %}{% endif %}",
  "{% if messages | selectattr('content') | list %}{% endif %}",
  "{% set text = messages | tojson %}",
  "{% for n in messages[loop.index:] %}{% if n.content == 'x' %}{% endif %}{% endfor %}",
];
const templateCase = fc.tuple(fc.constantFrom(...LOOP_BODIES), fc.integer({ min: 1, max: 3 }), size);

defineFuzzTest(
  "nested template loops take a bounded number of reads",
  8,
  templateCase,
  ([body, depth, messageCount]) => {
    const jinja = "{% for m in messages %}".repeat(depth) + body + "{% endfor %}".repeat(depth);
    const messages = buildList(messageCount, (index) => ({ content: `text ${index}` }));
    const { value, counter } = countReads(messages, MAX_TEMPLATE_READS);
    try {
      compileTemplate(jinja, /<s>/)({ messages: value });
    } catch (error) {
      expect((error as Error).message).toMatch(/the limit is/);
    }
    expect(counter.reads).toBeLessThan(MAX_TEMPLATE_READS);
  },
);

defineFuzzTest("meterJson counts every value that parsing allocates", 300, fc.json({ depthSize: "small" }), (text) => {
  let count = 0;
  meterJson(`[${text}]`, (values) => {
    count += values;
  });
  const value = JSON.parse(text);
  // The difference excludes the characters of strings and keys.
  const valueCount = measureJson(value, 1) - measureJson(value, 0);
  expect(count).toBeGreaterThanOrEqual(valueCount);
});
