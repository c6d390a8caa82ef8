import { describe, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";
import { waitForLogLine } from "./harness.ts";

const { user, clusters, log } = await useStack({
  models: { model: { family: "deepseek-v4", version: { maxTokens: 8192 } } },
});

const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [{ type: "function", function: { name: "get_weather", parameters } }];
const withSchema = { response_format: { type: "json_schema", json_schema: { name: "place", schema: parameters } } };
const withObject = { response_format: { type: "json_object" } };
const thinking = { reasoning_effort: "high" };
const formatInvoke = (name = "get_weather", key = "city", value = "Oslo") =>
  `<｜DSML｜invoke name="${name}">\n<｜DSML｜parameter name="${key}" string="true">${value}</｜DSML｜parameter>\n</｜DSML｜invoke>\n`;
const formatCalls = (...invokes: string[]) => `\n\n<｜DSML｜tool_calls>\n${invokes.join("")}</｜DSML｜tool_calls>`;
const buildWords = (count: number) => Array.from({ length: count }, (_, index) => `w${index} `);
const LONG_TEXT = buildWords(15_000).join("");

async function getOutputErrors(output: string | string[], request: object) {
  clusters.model.script = () => ({ output: [output].flat() });
  const response = await user.post({ model: "model", ...request });
  await response.text();
  expect(response.status).toBe(200);
  const line = await waitForLogLine(log, response.headers.get("x-request-id") as string);
  return line.flaws ?? [];
}

describe.each([false, true])("output errors in the log's `flaws` field (stream: %s)", (stream) => {
  test.each<[string, string | string[], object, string[]]>([
    ["a valid call", formatCalls(formatInvoke()), { tools }, []],
    ["a valid answer", '{"city": "Oslo"}', withSchema, []],
    ["a call in place of the format", formatCalls(formatInvoke()), { tools, ...withSchema }, []],
    ["an unknown tool", formatCalls(formatInvoke("get_wether"), formatInvoke()), { tools }, ["unknown-tool"]],
    [
      "an invalid argument",
      formatCalls(formatInvoke(), formatInvoke("get_weather", "town")),
      { tools },
      ["invalid-arguments"],
    ],
    [
      "invalid JSON",
      formatCalls('<｜DSML｜invoke name="get_weather">\n{"city": Oslo}\n</｜DSML｜invoke>\n'),
      { tools },
      ["invalid-json"],
    ],
    [
      "a second call under parallel_tool_calls false",
      formatCalls(formatInvoke(), formatInvoke()),
      { tools, parallel_tool_calls: false },
      ["unwanted-call"],
    ],
    ["stray markup", "Sunny.</think></｜DSML｜invoke>", { tools }, ["stray-markup"]],
    ["empty output", [], { tools }, ["empty-answer"]],
    ["only reasoning", "Hm.</think>\n ", thinking, ["empty-answer"]],
    ["a repeated call", formatCalls(formatInvoke().repeat(120)), { tools }, ["loop"]],
    ["a loop up to the limit", Array(200).fill("Wait, let me check. "), { ...thinking, max_tokens: 150 }, ["loop"]],
    ["reasoning truncated by max_tokens", buildWords(9), { ...thinking, max_tokens: 5 }, []],
    ["reasoning that exhausts the default limit", buildWords(9000), { ...thinking, stream: false }, ["empty-answer"]],
    ["JSON truncated by a stop string", '{"city": "Oslo"}</think>', { ...withSchema, stop: ["Os"] }, []],
    ["an output error before the truncation", ["a</think>", ...buildWords(9)], { max_tokens: 5 }, ["stray-markup"]],
    ["an answer too long to buffer", JSON.stringify({ text: LONG_TEXT }), withObject, []],
    [
      "an invalid call after a long one",
      formatCalls(formatInvoke("get_weather", "city", LONG_TEXT), formatInvoke("get_weather", "town")),
      { tools },
      ["invalid-arguments"],
    ],
  ])("%s", async (_, output, request, expected) => {
    expect(await getOutputErrors(output, { stream, ...request })).toEqual(expected);
  });
});

test("a valid call has no output error wherever max_tokens truncates it", async () => {
  const output = formatCalls(formatInvoke()).match(/｜DSML｜|./gs) as string[];
  const limits = output.map((_, index) => index + 1);
  const outputErrors = await Promise.all(limits.map((max_tokens) => getOutputErrors(output, { tools, max_tokens })));
  expect(outputErrors.flat()).toEqual([]);
});
