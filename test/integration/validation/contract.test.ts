import { describe, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";
import { waitForLogLine } from "./harness.ts";

const { user, clusters, log } = await useStack({ models: { model: { family: "deepseek-v4" } } });

const messages = [{ role: "user", content: "Hi" }];
const buildObject = (value: object) => ({ type: "object", properties: { value }, required: ["value"] });
const buildFormat = (schema: object) => ({
  messages,
  response_format: { type: "json_schema", json_schema: { name: "result", strict: true, schema } },
});
const buildCustomTool = (syntax: string, definition: string) => ({
  input: "Hi",
  tools: [{ type: "custom", name: "run", format: { type: "grammar", syntax, definition } }],
});
const formatInvoke = (name: string, value: string, isString = false) =>
  `<｜DSML｜invoke name="run">\n<｜DSML｜parameter name="${name}" string="${isString}">${value}</｜DSML｜parameter>\n</｜DSML｜invoke>\n`;
const formatCalls = (...invokes: string[]) => ["\n\n<｜DSML｜tool_calls>\n", ...invokes, "</｜DSML｜tool_calls>"];
const UNIQUE_ITEMS_SCHEMA = buildObject({ type: "array", items: { type: "integer" }, uniqueItems: true });

/** The simulator returns `output` regardless of the grammar. */
async function sendRequest(path: string, request: object, output: string[] = []) {
  clusters.model.script = () => ({ output });
  const response = await fetch(`${user.baseURL}/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${user.apiKey}` },
    body: JSON.stringify({ model: "model", ...request }),
  });
  return { status: response.status, text: await response.text(), id: response.headers.get("x-request-id") as string };
}

test.each<[string, object, unknown, unknown]>([
  ["uniqueItems", { type: "array", uniqueItems: true }, [1, 2], [1, 1]],
  ["not", { type: "string", not: { const: "a" } }, "b", "a"],
  ["oneOf", { oneOf: [{ type: "integer" }, { type: "number" }] }, 1.5, 1],
  ["maximum", { type: "integer", if: { minimum: 5 }, else: { maximum: 1 } }, 1, 3],
  ["dependentRequired", { type: "object", dependentRequired: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
  ["contains", { type: "array", contains: { const: 1 } }, [2, 1], [2]],
  ["multipleOf", { type: "integer", multipleOf: 5000 }, 10_000, 10_001],
  ["maxLength", { type: "string", pattern: "^a+$", maxLength: 2 }, "aa", "aaa"],
  ["format", { type: "string", format: "date" }, "2027-02-28", "2027-02-30"],
])("an answer that violates %s is a 502", async (keyword, schema, valid, invalid) => {
  const sendValue = (value: unknown) =>
    sendRequest("chat/completions", buildFormat(buildObject(schema)), [JSON.stringify({ value })]);
  expect((await sendValue(valid)).status).toBe(200);
  const { status, text } = await sendValue(invalid);
  expect([status, JSON.parse(text).error]).toMatchObject([
    502,
    { code: "invalid_output", message: `The model's answer violates its schema's \`${keyword}\` at "/value".` },
  ]);
});

test.each(["Oslo", "[]"])("%s under json_object is a 502", async (output) => {
  const request = { messages, response_format: { type: "json_object" } };
  expect((await sendRequest("chat/completions", request, [output])).status).toBe(502);
});

test.each([{ max_tokens: 1 }, { stop: ["1]"] }])("output truncated by %j is exempt", async (limit) => {
  const { status } = await sendRequest("chat/completions", { ...buildFormat(UNIQUE_ITEMS_SCHEMA), ...limit }, [
    '{"value": [1, ',
    "1]",
    "}",
  ]);
  expect(status).toBe(200);
});

describe.each<[string, (strict: boolean) => object, RegExp]>([
  [
    "chat/completions",
    (strict) => ({
      messages,
      tools: [{ type: "function", function: { name: "run", strict, parameters: UNIQUE_ITEMS_SCHEMA } }],
    }),
    /"finish_reason":"|"tool_calls":\[\{"index":1/,
  ],
  [
    "responses",
    (strict) => ({ input: "Hi", tools: [{ type: "function", name: "run", strict, parameters: UNIQUE_ITEMS_SCHEMA }] }),
    /\.done|completed/,
  ],
  [
    "messages",
    (strict) => ({ messages, max_tokens: 99, tools: [{ name: "run", strict, input_schema: UNIQUE_ITEMS_SCHEMA }] }),
    /content_block_stop|message_stop/,
  ],
])("a call in %s", (path, buildRequest, completionPattern) => {
  const [valid, invalid] = [formatInvoke("value", "[1, 2]"), formatInvoke("value", "[1, 1]")];

  test.each([[[invalid]], [[invalid, valid]]])(
    "is never completed if it is strict and invalid (%#)",
    async (invokes) => {
      expect((await sendRequest(path, buildRequest(true), formatCalls(...invokes))).status).toBe(502);
      const { text } = await sendRequest(path, { ...buildRequest(true), stream: true }, formatCalls(...invokes));
      expect(text).toContain("uniqueItems");
      expect(text).not.toMatch(completionPattern);
    },
  );

  test.each([true, false])("is completed if it is valid or not strict (strict: %s)", async (strict) => {
    const { text } = await sendRequest(
      path,
      { ...buildRequest(strict), stream: true },
      formatCalls(strict ? valid : invalid),
    );
    expect(text).toMatch(completionPattern);
  });
});

test.each([
  ["lark", 'start: "(" start* ")"', "(()())", "(()"],
  ["regex", "[a-c]+|x", "abc", "abx"],
])("a custom tool's input must match its %s grammar", async (syntax, definition, valid, invalid) => {
  const sendInput = (input: string) =>
    sendRequest("responses", buildCustomTool(syntax, definition), formatCalls(formatInvoke("input", input, true)));
  expect([(await sendInput(valid)).status, (await sendInput(invalid)).status]).toEqual([200, 502]);
});

test.each<[string, string, object]>([
  ["backreference", "chat/completions", buildFormat({ type: "string", pattern: "^(a)\\1$" })],
  ["$dynamicRef", "chat/completions", buildFormat(buildObject({ $dynamicRef: "#node" }))],
  ["is not defined", "responses", buildCustomTool("lark", "start: missing")],
  ["validation steps", "responses", buildCustomTool("lark", `start: ${'"a" '.repeat(20_000)}`)],
])("what cannot be validated is a 400: %s", async (cause, path, request) => {
  expect(await sendRequest(path, request)).toMatchObject({ status: 400, text: expect.stringContaining(cause) });
});

test("output that exceeds the validation step limit is a 502", async () => {
  const output = formatCalls(formatInvoke("input", "a".repeat(2000), true));
  const result = await sendRequest("responses", buildCustomTool("lark", 'start: start start | "a"'), output);
  expect(result).toMatchObject({ status: 502, text: expect.stringContaining("could not be validated") });
});

test("a violation is logged with its output error", async () => {
  const { id } = await sendRequest("chat/completions", buildFormat(UNIQUE_ITEMS_SCHEMA), ['{"value": [1, 1]}']);
  expect(await waitForLogLine(log, id)).toMatchObject({ error: "invalid-output", flaws: ["missed-format"] });
});

test.each<[string, (format: object) => object]>([
  ["chat/completions", (format) => ({ messages, response_format: { type: "json_schema", json_schema: format } })],
  ["responses", (format) => ({ input: "Hi", text: { format: { type: "json_schema", ...format } } })],
])("in %s, only an explicit `strict: false` opts a format out of validation", async (path, buildRequest) => {
  const getStatus = async (schema: object, strict?: boolean) =>
    (await sendRequest(path, buildRequest({ name: "result", schema, strict }), ['{"value": [1, 1]}'])).status;
  const unsupported = buildObject({ $dynamicRef: "#node" });
  expect([await getStatus(UNIQUE_ITEMS_SCHEMA), await getStatus(unsupported)]).toEqual([502, 400]);
  expect([await getStatus(UNIQUE_ITEMS_SCHEMA, false), await getStatus(unsupported, false)]).toEqual([200, 200]);
});

const PATCH_GRAMMAR = String.raw`start: "*** Begin Patch" "\n" /(\*{3} Add File: .+\n)?[-+ ].*\n/+ "*** End of File\n"? "*** End Patch" "\n"?`;

test.each([
  ["*** Begin Patch\n a\n\n\n+b\n*** End Patch", 200],
  ["\n*** Begin Patch\r\n+b\r\n*** End Patch\n\n", 200],
  ["<<'EOF'\n*** Begin Patch\n+b\n*** End of File\n\n*** End Patch\nEOF\n", 200],
  ["*** Begin Patch\n*** Add File: a\n*** End Patch", 200],
  ["*** Begin Patch\nb\n*** End Patch", 502],
])("the patch %j is validated as Codex parses it", async (patch, status) => {
  const output = formatCalls(formatInvoke("input", patch, true));
  expect((await sendRequest("responses", buildCustomTool("lark", PATCH_GRAMMAR), output)).status).toBe(status);
});
