import { describe, expect, it } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { buildUserMessage, useChat } from "../../support/chat/harness.ts";
import { buildCityTool, CITY_SCHEMA } from "../../support/fixtures.ts";

const MODELS = ["deepseek-v4", "kimi-k3"] as const;
const { tenants, getUpstreamCall, getResultForOutput, getRejectedParam } = await useChat({
  models: { "deepseek-v4": { family: "deepseek-v4" }, "kimi-k3": { family: "kimi-k3" } },
  tenants: { restricted: { tools: { deny: ["run_shell"] } } },
});

const TOOL_NAMES = ["get_time", "get_weather", "run_shell"];
const tools = TOOL_NAMES.map(buildCityTool);
const buildNamedChoice = (name: string) => ({ type: "function", function: { name } });
const buildAllowedToolsChoice = (...names: string[]) => ({
  type: "allowed_tools",
  allowed_tools: { mode: "auto", tools: names.map(buildNamedChoice) },
});
const buildStrictTool = (parameters: object) => ({
  type: "function",
  function: { name: "f", strict: true, parameters },
});
const buildResponseFormat = (schema: unknown) => ({ type: "json_schema", json_schema: { name: "answer", schema } });
const buildToolDeclaration = (declaredTools: unknown, overrides: object = {}) => ({
  messages: [{ role: "system", tools: declaredTools, ...overrides }, ...buildUserMessage("Hi").messages],
});
const findToolNames = (text = "") => TOOL_NAMES.filter((name) => text.includes(name));

describe.each(MODELS)("%s", (model) => {
  it.each([
    [{ tools }, ["get_time", "get_weather"]],
    [buildToolDeclaration(tools), ["get_time", "get_weather"]],
    [{ tools, tool_choice: buildNamedChoice("get_time") }, ["get_time"]],
    [{ tools, tool_choice: buildAllowedToolsChoice("get_weather") }, ["get_weather"]],
    [{ tools, tool_choice: "none" }, model === "kimi-k3" ? ["get_time", "get_weather"] : []],
  ])("renders only the permitted tools (%#)", async (request, expectedNames) => {
    expect(findToolNames((await getUpstreamCall(model, request, tenants.restricted)).prompt)).toEqual(expectedNames);
  });

  it.each([
    [{}, ["get_time", "get_weather"]],
    [{ parallel_tool_calls: false }, ["get_time"]],
    [{ tool_choice: buildAllowedToolsChoice("get_weather") }, ["get_weather"]],
    [{ tool_choice: "none" }, []],
    [{ tool_choice: buildAllowedToolsChoice() }, []],
  ])("returns only permitted calls under %j", async (request, expectedNames) => {
    const calls = ["run_shell", "get_time", "get_weather"].map((name) => ({ name, arguments: '{"city": "Oslo"}' }));
    const output = FAMILIES.get(model)?.renderAssistantOutput({ reasoning: "", content: "", calls }, false) ?? "";
    const result = await getResultForOutput(
      model,
      output,
      { tools, reasoning_effort: "none", ...request },
      tenants.restricted,
    );
    expect(result.calls.map((call) => call.name)).toEqual(expectedNames);
    expect(result).toMatchObject({ content: "", finish: expectedNames.length > 0 ? "tool_calls" : "stop" });
  });

  it.each([
    [false, {}],
    [false, { tools }],
    [false, { parallel_tool_calls: false }],
    [false, { response_format: { type: "text" } }],
    [false, { tools: [buildStrictTool(CITY_SCHEMA)], tool_choice: "none" }],
    [true, { tools, tool_choice: "required" }],
    [true, { ...buildToolDeclaration(tools), tool_choice: "required" }],
    [true, { tools, tool_choice: buildNamedChoice("get_time") }],
    [true, { tools, parallel_tool_calls: false }],
    [true, { tools: [buildStrictTool(CITY_SCHEMA)] }],
    [true, { response_format: { type: "json_object" } }],
  ])("sends a grammar: %s (%#)", async (hasGrammar, request) => {
    expect("structural_tag" in (await getUpstreamCall(model, request)).sampling).toBe(hasGrammar);
  });

  it("puts the think section in the grammar, and needs no reasoning parser", async () => {
    const { body, sampling } = await getUpstreamCall(model, {
      tools,
      tool_choice: "required",
      reasoning_effort: "low",
    });
    const [reasoning] = JSON.parse(sampling.structural_tag ?? "").format.elements;
    expect(reasoning).toMatchObject({ begin: "", content: { type: "any_text" }, end: expect.stringMatching(/think/) });
    expect(body).not.toHaveProperty("require_reasoning");
  });

  it("allows a call or the schema, unless the call is forced", async () => {
    const request = { tools, response_format: buildResponseFormat({ type: "object", properties: { verdict: {} } }) };
    const unforced = await getUpstreamCall(model, request, tenants.restricted);
    expect(unforced.prompt).toContain("verdict");
    expect(unforced.sampling.structural_tag).toContain("verdict");
    expect(findToolNames(unforced.sampling.structural_tag)).toEqual(["get_time", "get_weather"]);
    const forced = await getUpstreamCall(model, { ...request, tool_choice: "required" });
    expect(forced.sampling.structural_tag).not.toContain("verdict");
  });
});

it.each([
  ["tool_choice", { tools, tool_choice: buildNamedChoice("run_shell") }],
  ["tool_choice", { tools, tool_choice: buildAllowedToolsChoice("run_shell") }],
  ["tool_choice", { tools, tool_choice: buildNamedChoice("absent") }],
  ["tool_choice.type", { tools, tool_choice: "sometimes" }],
  ["tool_choice", { tool_choice: "required" }],
  ["tool_choice", { tools: [buildCityTool("run_shell")], tool_choice: "required" }],
  ["tools", { tools: [buildCityTool("f"), buildCityTool("f")] }],
  ["tools", { tools, ...buildToolDeclaration([buildCityTool("get_time")]) }],
  ["tools[0].type", { tools: [{ type: "web_search" }] }],
  ["tools[0].function.name", { tools: [buildCityTool('a"b')] }],
  ["messages[0].tools[0].function.name", buildToolDeclaration([buildCityTool("1st")])],
  ["messages[0].tools", buildToolDeclaration(tools, { role: "user" })],
  ["messages[0].content", buildToolDeclaration(tools, { content: "Also this." })],
  ["messages[0].tool_call_id", { messages: [{ role: "tool", content: "Done" }] }],
  ["response_format.json_schema.schema", { response_format: buildResponseFormat([]) }],
])("rejects a bad %s (%#)", async (param, request) => {
  expect(await getRejectedParam("kimi-k3", request, tenants.restricted)).toBe(param);
});

describe("schemas", () => {
  const buildNestedSchema = (depth: number): object =>
    depth === 0 ? {} : { type: "array", items: buildNestedSchema(depth - 1) };
  const buildObjectSchema = (value: object, overrides: object = {}) => ({
    type: "object",
    properties: { value },
    ...overrides,
  });
  const CIRCULAR_SCHEMA = { anyOf: [{ $ref: "#/unevaluatedProperties" }] };

  it.each([
    ["too deep", buildObjectSchema(buildNestedSchema(40))],
    ["too wide", buildObjectSchema({ anyOf: Array.from({ length: 10_001 }, () => ({})) })],
    ["too long", buildObjectSchema({ enum: ["x".repeat(1_000_001)] })],
    ["circular", buildObjectSchema({ $ref: "#/$defs/a" }, { $defs: { a: { allOf: [{ $ref: "#/$defs/a" }] } } })],
    ["circular in a rarer keyword", buildObjectSchema({}, { unevaluatedProperties: CIRCULAR_SCHEMA })],
    ["dangling", buildObjectSchema({ $ref: "#/$defs/absent" })],
  ])("rejects a schema that is %s", async (_, schema) => {
    expect(await getRejectedParam("deepseek-v4", { response_format: buildResponseFormat(schema) })).toBe(
      "response_format",
    );
    expect(await getRejectedParam("deepseek-v4", { tools: [buildStrictTool(schema)] })).toBe("tools");
  });

  it("enforces a recursive schema", async () => {
    const tree = buildObjectSchema({ type: "array", items: { $ref: "#" } });
    const { sampling } = await getUpstreamCall("deepseek-v4", { response_format: buildResponseFormat(tree) });
    const node = buildObjectSchema({ type: "array", items: { $ref: "#/$defs/d0" } });
    expect(sampling.structural_tag).toContain(JSON.stringify({ ...node, $defs: { d0: node } }));
  });
});
