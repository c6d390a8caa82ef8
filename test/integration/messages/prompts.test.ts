import { describe, expect, test } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import {
  buildMessagesRequest,
  buildToolResults,
  WEATHER_QUESTION,
  WEATHER_SCHEMA,
  WEATHER_TOOL,
  WEATHER_TOOL_CALL,
} from "../../support/messages/harness.ts";
import { mockResponses } from "../../support/mock-responses.ts";
import { createAnthropicClient } from "../../support/sdks.ts";

const FAMILIES = { v32: "deepseek-v3.2", v4: "deepseek-v4", v41: "deepseek-v4.1", k3: "kimi-k3" } as const;
type Model = keyof typeof FAMILIES;

const { user, tenants, clusters, getUpstreamCall } = await useChat({
  models: {
    v32: { family: FAMILIES.v32 },
    v4: { family: FAMILIES.v4 },
    v41: { family: FAMILIES.v41 },
    k3: { family: FAMILIES.k3 },
  },
  tenants: { other: {} },
});
const sdk = createAnthropicClient(user);
const omittedThinking = { type: "adaptive", display: "omitted" };
const buildTextBlock = (content: string) => ({ type: "text", text: content });

async function getRenderedPrompt(model: Model, overrides: object, client = sdk) {
  await client.messages.create(buildMessagesRequest(model, overrides));
  return clusters[model].lastCall.prompt;
}

describe.each(Object.keys(FAMILIES) as Model[])("%s", (model) => {
  test("renders the same prompt as Chat for the same conversation", async () => {
    const input = '{"10": 1.0, "2": 12345678901234567890, "city": "Oslo"}';
    const { prompt } = await getUpstreamCall(model, {
      thinking: { type: "enabled" },
      tools: [
        {
          type: "function",
          function: { name: WEATHER_TOOL.name, description: WEATHER_TOOL.description, parameters: WEATHER_SCHEMA },
        },
      ],
      messages: [
        { role: "system", content: "Be brief." },
        WEATHER_QUESTION,
        {
          role: "assistant",
          reasoning_content: "Hm.",
          content: "Checking.",
          tool_calls: [{ id: "a", function: { ...WEATHER_TOOL_CALL, arguments: input } }],
        },
        { role: "tool", tool_call_id: "a", content: "Rain." },
        { role: "user", content: "Thanks." },
      ],
    });
    const blocks = [
      { type: "thinking", thinking: "Hm.", signature: "another provider's" },
      { type: "redacted_thinking", data: "opaque" },
      buildTextBlock("Checking."),
      { type: "tool_use", id: "a", name: WEATHER_TOOL_CALL.name, input: "INPUT" },
    ];
    const results = {
      role: "user",
      content: [
        { type: "tool_result", tool_use_id: "a", content: [buildTextBlock("Rain.")] },
        buildTextBlock("Thanks."),
      ],
    };
    const oneMessage = [{ role: "assistant", content: blocks }];
    for (const assistant of [oneMessage, blocks.map((block) => ({ role: "assistant", content: [block] }))]) {
      const request = buildMessagesRequest(model, {
        thinking: { type: "enabled", budget_tokens: 2000 },
        system: "Be brief.",
        tools: [{ type: "web_search_20250305", name: "web_search" }, WEATHER_TOOL],
        messages: [WEATHER_QUESTION, ...assistant, results],
      });
      const body = JSON.stringify(request).replace('"INPUT"', input);
      const response = await fetch(`${user.baseURL}/messages`, {
        method: "POST",
        headers: { "x-api-key": user.apiKey },
        body,
      });
      expect(response.status).toBe(200);
      expect(clusters[model].lastCall.prompt).toBe(prompt);
    }
  });

  test("each of an agent's prompts extends the previous one, including omitted reasoning", async () => {
    const messages: object[] = [WEATHER_QUESTION];
    let previous = "";
    for (const turn of [1, 2, 3]) {
      mockResponses(clusters[model], FAMILIES[model], {
        reasoning: `Thought ${turn}.`,
        content: "Checking.",
        calls: [WEATHER_TOOL_CALL],
      });
      const note = `<total_tokens>${9000 - turn} tokens left</total_tokens>`;
      const system = [
        buildTextBlock(`x-anthropic-billing-header: cch=${turn};`),
        buildTextBlock(`Be brief.\n\n${note}`),
      ];
      const response = await sdk.messages
        .stream(buildMessagesRequest(model, { thinking: omittedThinking, tools: [WEATHER_TOOL], system, messages }))
        .finalMessage();
      const { prompt } = clusters[model].lastCall;
      expect(prompt.slice(0, previous.length)).toBe(previous);
      previous = `${prompt}Thought ${turn}.`;
      messages.push({ role: "assistant", content: response.content }, buildToolResults(response), {
        role: "system",
        content: note,
      });
    }
  });

  test("a last assistant message is continued", async () => {
    const prefill = { role: "assistant", content: "It is" };
    const { prompt } = await getUpstreamCall(model, { messages: [WEATHER_QUESTION, { ...prefill, prefix: true }] });
    expect(await getRenderedPrompt(model, { messages: [WEATHER_QUESTION, prefill] })).toBe(prompt);
  });
});

test("encrypted reasoning is decrypted only for its own tenant", async () => {
  mockResponses(clusters.v4, "deepseek-v4", { reasoning: "A secret.", calls: [WEATHER_TOOL_CALL] }, {}, {});
  const base = { thinking: omittedThinking, tools: [WEATHER_TOOL] };
  const response = await sdk.messages.create(buildMessagesRequest("v4", base));
  const replay = {
    ...base,
    messages: [WEATHER_QUESTION, { role: "assistant", content: response.content }, buildToolResults(response)],
  };
  expect(await getRenderedPrompt("v4", replay)).toContain("A secret.");
  expect(await getRenderedPrompt("v4", replay, createAnthropicClient(tenants.other))).not.toContain("A secret.");
});

test("an image reaches the cluster, also from a tool's result", async () => {
  const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
  const toolUseMessage = { role: "assistant", content: [{ type: "tool_use", id: "a", name: "look", input: {} }] };
  const result = { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content: [image] }, image] };
  await getRenderedPrompt("k3", { messages: [WEATHER_QUESTION, toolUseMessage, result] });
  expect(clusters.k3.lastCall.body.image_data).toEqual(Array(2).fill("data:image/png;base64,AAAA"));
});

test("documents and search results are read as text", async () => {
  const content = [
    { type: "document", title: "Notes", source: { type: "text", media_type: "text/plain", data: "It rains." } },
    { type: "search_result", title: "Forecast", source: "kb/7", content: [buildTextBlock("Snow.")] },
  ];
  expect(await getRenderedPrompt("k3", { messages: [{ role: "user", content }] })).toContain(
    "Notes\nIt rains.\nForecast\nkb/7\nSnow.",
  );
});

test("a system message is rendered at its position until its clear_at", async () => {
  const messages = [WEATHER_QUESTION, { role: "system", content: "In French.", clear_at: "next_user_message" }];
  expect(await getRenderedPrompt("v41", { messages })).toMatch(/Oslo.*In French/s);
  const later = [...messages, { role: "assistant", content: "Pluie." }, WEATHER_QUESTION];
  expect(await getRenderedPrompt("v41", { messages: later })).not.toContain("In French");
});

describe("a deferred tool", () => {
  const search = { name: "ToolSearch", input_schema: WEATHER_SCHEMA };
  const deferred = { ...WEATHER_TOOL, defer_loading: true };
  const tools = [search, deferred];
  const searchHistory = [
    WEATHER_QUESTION,
    { role: "assistant", content: [{ type: "tool_use", id: "a", name: "ToolSearch", input: {} }] },
    {
      role: "user",
      content: [
        { type: "tool_result", tool_use_id: "a", content: [{ type: "tool_reference", tool_name: WEATHER_TOOL.name }] },
      ],
    },
  ];
  const buildToolChange = (type: string) => ({
    role: "system",
    content: [{ type, tool: { type: "tool_reference", name: WEATHER_TOOL.name } }],
  });

  test("is added to the prompt where a tool result references it", async () => {
    const first = await getRenderedPrompt("k3", { tools });
    const second = await getRenderedPrompt("k3", { tools, messages: searchHistory });
    const third = await getRenderedPrompt("k3", {
      tools,
      messages: [...searchHistory, { role: "assistant", content: "Found." }, WEATHER_QUESTION],
    });
    expect(first).not.toContain(WEATHER_TOOL.description);
    expect(second).toContain(WEATHER_TOOL.description);
    expect([second.startsWith(first), third.startsWith(second)]).toEqual([true, true]);
    expect(await getRenderedPrompt("v4", { tools, messages: searchHistory })).toContain(WEATHER_TOOL.description);
  });

  test.each([
    ["it is chosen", { tools, tool_choice: { type: "tool", name: WEATHER_TOOL.name } }],
    [
      "only a hosted search could find it",
      { tools: [...tools, { type: "tool_search_tool_regex_20251119", name: "find" }] },
    ],
    ["a system message adds it", { tools, messages: [WEATHER_QUESTION, buildToolChange("tool_addition")] }],
  ])("is rendered if %s", async (_, overrides) => {
    expect(await getRenderedPrompt("v4", overrides)).toContain(WEATHER_TOOL.description);
  });

  test("is omitted after a system message removes it", async () => {
    expect(
      await getRenderedPrompt("v4", { tools, messages: [...searchHistory, buildToolChange("tool_removal")] }),
    ).not.toContain(WEATHER_TOOL.description);
  });
});
