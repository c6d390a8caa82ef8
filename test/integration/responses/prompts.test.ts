import type OpenAI from "openai";
import { beforeEach, describe, expect, it } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { mockHelloResponse } from "../../support/chat/harness.ts";
import { models, toolFamilies } from "../../support/families.ts";
import { CITY_SCHEMA, PIXEL_PNG_BASE64 } from "../../support/fixtures.ts";
import { mockResponses } from "../../support/mock-responses.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";
import { AGENT_TOOLS, buildWeatherCall, PATCH_CALL, WEATHER_QUESTION, WEATHER_TOOL } from "./harness.ts";

type Input = OpenAI.Responses.ResponseInput;

const { user, tenants, clusters } = await useStack({ models, tenants: { other: {} } });
const { responses } = createOpenAiClient(user);
const reasoning = { effort: "high" as const };
const model = "deepseek-v4";

beforeEach(() => {
  for (const cluster of Object.values(clusters)) cluster.script = mockHelloResponse;
});

async function getRenderedPrompt(request: { model: string } & Record<string, unknown>, client = user) {
  await createOpenAiClient(client).responses.create(request);
  return clusters[request.model].lastCall.prompt;
}

function buildToolOutputs(output: OpenAI.Responses.ResponseOutputItem[]) {
  return output.flatMap((item) =>
    item.type === "function_call" || item.type === "custom_tool_call"
      ? [{ type: `${item.type}_output`, call_id: item.call_id, output: "Done." }]
      : [],
  );
}

describe.each(toolFamilies)("%s", (model) => {
  const cluster = clusters[model];

  it("renders the same prompt as Chat", async () => {
    const { type, ...definition } = WEATHER_TOOL;
    const call = buildWeatherCall("Oslo");
    await user.complete({
      model,
      reasoning_effort: "high",
      tools: [{ type, function: definition }],
      response_format: { type: "json_schema", json_schema: { name: "city", schema: CITY_SCHEMA } },
      messages: [
        { role: "system", content: "Be brief." },
        { role: "developer", content: "Use Celsius." },
        WEATHER_QUESTION,
        {
          role: "assistant",
          reasoning_content: "Look.",
          content: "One moment.",
          tool_calls: [{ id: "c", function: call }],
        },
        { role: "tool", tool_call_id: "c", content: "Rain." },
      ],
    });
    const expected = cluster.lastCall.prompt;
    const input = [
      { type: "message", role: "developer", content: [{ type: "input_text", text: "Use Celsius." }] },
      WEATHER_QUESTION,
      { type: "reasoning", content: [{ type: "reasoning_text", text: "Look." }], encrypted_content: null },
      { type: "web_search_call", id: "ws_1" },
      { role: "assistant", content: [{ type: "output_text", text: "One " }] },
      { type: "function_call", call_id: "c", ...call },
      { role: "assistant", content: "moment." },
      { type: "function_call_output", call_id: "c", output: [{ type: "input_text", text: "Rain." }] },
    ];
    const text = { format: { type: "json_schema", name: "city", schema: CITY_SCHEMA } };
    const tools = [{ type: "web_search" }, WEATHER_TOOL];
    expect(await getRenderedPrompt({ model, reasoning, instructions: "Be brief.", input, tools, text })).toBe(expected);
  });

  it("extends each prompt with the model's output, using only encrypted_content for the reasoning", async () => {
    const turns = [
      {
        reasoning: "First\nlook.",
        content: "Checking.",
        calls: [{ ...buildWeatherCall("Oslo"), name: "maps__get_weather" }],
      },
      { reasoning: "Now edit.", content: "", calls: [PATCH_CALL, buildWeatherCall("Rome")] },
      { reasoning: "Enough.", content: "Rain.", calls: [] },
    ];
    mockResponses(cluster, model, ...turns);
    const input: object[] = [WEATHER_QUESTION];
    let expectedPrefix = "";
    for (const [index, turn] of turns.entries()) {
      const { output } = await responses.create({ model, reasoning, tools: AGENT_TOOLS, input: input as Input });
      const { prompt } = cluster.lastCall;
      for (const earlier of turns.slice(0, index)) expect(prompt).toContain(earlier.reasoning);
      // A Jinja template may render a past turn differently from the model's output.
      if (!FAMILIES.get(model)?.template) expect(prompt.slice(0, expectedPrefix.length)).toBe(expectedPrefix);
      expectedPrefix = prompt + FAMILIES.get(model)?.renderAssistantOutput(turn, true);
      input.push(...output.map((item) => (item.type === "reasoning" ? { ...item, content: null } : item)));
      input.push(...buildToolOutputs(output));
    }
  });
});

it("ignores encrypted_content from another tenant or provider, and reads the summary", async () => {
  mockResponses(
    clusters[model],
    model,
    { reasoning: "Private thought.", calls: [buildWeatherCall("Oslo")] },
    {},
    {},
    {},
  );
  const base = { model, reasoning, tools: [WEATHER_TOOL] };
  const { output } = await responses.create({ ...base, input: [WEATHER_QUESTION] });
  const replayReasoning = (overrides: object, client = user) => {
    const item = { ...output[0], content: [], summary: [{ type: "summary_text", text: "A summary." }], ...overrides };
    return getRenderedPrompt(
      { ...base, input: [WEATHER_QUESTION, item, output[1], ...buildToolOutputs(output)] },
      client,
    );
  };
  expect(await replayReasoning({})).toContain("<think>Private thought.</think>");
  expect(await replayReasoning({}, tenants.other)).toContain("<think>A summary.</think>");
  expect(await replayReasoning({ encrypted_content: "gAAAAABo" })).toContain("<think>A summary.</think>");
});

it("drops a trailing turn that has only reasoning", async () => {
  const reasoningItem = { type: "reasoning", content: [{ type: "reasoning_text", text: "Hm." }] };
  const expected = await getRenderedPrompt({ model, reasoning, input: [WEATHER_QUESTION] });
  expect(await getRenderedPrompt({ model, reasoning, input: [WEATHER_QUESTION, reasoningItem] })).toBe(expected);
});

it("renders a grammar and a namespace's description, and no built-in tool", async () => {
  const prompt = await getRenderedPrompt({ model, input: "Hi", tools: AGENT_TOOLS });
  expect(prompt).toContain("start: /.+/s");
  expect(prompt.split("Places on Earth.")).toHaveLength(2);
  expect(prompt).not.toContain("web_search");
});

it.each([
  [{ type: "custom", name: "apply_patch" }, ["apply_patch"]],
  [{ type: "function", namespace: "maps", name: "get_weather" }, ["maps__get_weather"]],
  [{ type: "allowed_tools", mode: "auto", tools: [{ type: "web_search" }, WEATHER_TOOL] }, ["get_weather"]],
])("renders only the tools that %j selects", async (tool_choice, names) => {
  const prompt = await getRenderedPrompt({ model, input: "Hi", tools: AGENT_TOOLS, tool_choice });
  expect(prompt.match(/(?<=^\{"name": ")\w+/gm)).toEqual(names);
});

it("accepts tools from an additional_tools item", async () => {
  mockResponses(clusters[model], model, { calls: [PATCH_CALL] });
  const input = [{ type: "additional_tools", role: "developer", tools: AGENT_TOOLS }, WEATHER_QUESTION] as Input;
  expect((await responses.create({ model, input })).output).toMatchObject([{ type: "custom_tool_call" }]);
});

const image = { type: "input_image", image_url: `data:image/png;base64,${PIXEL_PNG_BASE64}` };

it("forwards an image as Chat does", async () => {
  const model = "kimi-k3";
  await user.complete({ model, messages: [{ role: "user", content: [{ ...image, type: "image_url" }] }] });
  const expected = clusters[model].lastCall.prompt;
  expect(await getRenderedPrompt({ model, input: [{ role: "user", content: [image] }] })).toBe(expected);
  expect(JSON.stringify(clusters[model].lastCall.body)).toContain(PIXEL_PNG_BASE64);
});

it.each([
  [{ previous_response_id: "resp_1" }, "previous_response_id"],
  [{ conversation: "conv_1" }, "conversation"],
  [{ prompt: { id: "pmpt_1" } }, "prompt"],
  [{ background: true }, "background"],
  [{ truncation: "auto" }, "truncation"],
  [{ context_management: [{ type: "compaction" }] }, "context_management"],
  [{ text: { verbosity: "low" } }, "text.verbosity"],
  [{ text: { format: { type: "json_schema", name: "a", schema: { $ref: "other.json" } } } }, "text.format"],
  [{ tool_choice: { type: "web_search" } }, "tool_choice.type"],
  [{ tools: [{ ...WEATHER_TOOL, type: "functoin" }] }, "tools[0].type"],
  [{ tools: [{ type: "function", function: WEATHER_TOOL }] }, "tools[0].name"],
  [{ input: [] }, "input"],
  [{ input: [{ type: "item_reference", id: "msg_1" }] }, "input[0].id"],
  [{ input: [{ type: "compaction", encrypted_content: "gAAAA" }] }, "input[0].type"],
  [{ input: [{ role: "user", content: [{ type: "input_file", file_id: "f" }] }] }, "input[0].content[0].type"],
  [{ input: [{ role: "user", content: [image] }] }, "input"],
])("rejects %j", async (request, param) => {
  await expect(getRenderedPrompt({ model, input: "Hi", ...request })).rejects.toMatchObject({ status: 400, param });
});
