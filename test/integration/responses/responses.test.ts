import type OpenAI from "openai";
import { zodTextFormat } from "openai/helpers/zod";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { FAMILIES } from "../../../src/families/registry.ts";
import { models, toolFamilies } from "../../support/families.ts";
import { mockPausedStream, mockResponses } from "../../support/mock-responses.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";
import { AGENT_TOOLS, buildWeatherCall, PATCH, PATCH_CALL } from "./harness.ts";

const { user, clusters, url } = await useStack({ models });
const { responses } = createOpenAiClient(user);
const model = "deepseek-v4";
const cluster = clusters[model];

async function collectStream(request: Omit<OpenAI.Responses.ResponseCreateParams, "stream">) {
  const stream = responses.stream(request);
  const events: OpenAI.Responses.ResponseStreamEvent[] = [];
  for await (const event of stream) events.push(event);
  return { events, response: await stream.finalResponse() };
}

describe.each(toolFamilies)("%s", (model) => {
  it("returns reasoning, text and each kind of call, streamed and not", async () => {
    const calls = [
      buildWeatherCall("Oslo"),
      PATCH_CALL,
      { ...buildWeatherCall("Rome"), name: "maps__get_weather" },
      { name: "maps__sql", arguments: '{"input": "SELECT 1"}' },
    ];
    const turn = { reasoning: "Look outside.", content: "Snow ❄️ in 東京.", calls };
    mockResponses(clusters[model], model, turn, turn);
    const request = { model, input: "Hi", tools: AGENT_TOOLS, reasoning: { effort: "high" as const } };
    for (const response of [await responses.create(request), (await collectStream(request)).response]) {
      const { promptTokens, sent } = clusters[model].lastCall;
      expect(response).toMatchObject({
        object: "response",
        status: "completed",
        model,
        output_text: turn.content,
        output: [
          { type: "reasoning", content: [{ type: "reasoning_text", text: turn.reasoning }] },
          { type: "message", role: "assistant", status: "completed" },
          { type: "function_call", ...buildWeatherCall("Oslo") },
          { type: "custom_tool_call", name: "apply_patch", input: PATCH },
          { type: "function_call", namespace: "maps", ...buildWeatherCall("Rome") },
          { type: "custom_tool_call", namespace: "maps", name: "sql", input: "SELECT 1" },
        ],
        usage: { input_tokens: promptTokens, output_tokens: sent, total_tokens: promptTokens + sent },
      });
      expect(response.output[2]).not.toHaveProperty("namespace");
    }
  });
});

it("streams the whole sequence of events, numbered", async () => {
  mockResponses(cluster, model, { reasoning: "Hm.", content: "Wait.", calls: [buildWeatherCall("Oslo"), PATCH_CALL] });
  const { events } = await collectStream({ model, input: "Hi", tools: AGENT_TOOLS, reasoning: { effort: "high" } });
  const buildItemEvents = (...innerEvents: string[]) => ["output_item.added", ...innerEvents, "output_item.done"];
  const buildTextEvents = (kind: string) =>
    buildItemEvents("content_part.added", `${kind}.delta`, `${kind}.done`, "content_part.done");
  const types = events.map(({ type }) => type.replace("response.", ""));
  expect(types.filter((type, index) => type !== types[index - 1])).toEqual([
    "created",
    "in_progress",
    ...buildTextEvents("reasoning_text"),
    ...buildTextEvents("output_text"),
    ...buildItemEvents("function_call_arguments.delta", "function_call_arguments.done"),
    ...buildItemEvents("custom_tool_call_input.delta", "custom_tool_call_input.done"),
    "completed",
  ]);
  expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
});

it("parses structured output", async () => {
  mockResponses(cluster, model, { content: '{"nights": 3}' });
  const format = zodTextFormat(z.object({ nights: z.number() }), "trip");
  expect((await responses.parse({ model, input: "Hi", text: { format } })).output_parsed).toEqual({ nights: 3 });
});

it("marks a response at the output limit, and its truncated call, as incomplete", async () => {
  const fullOutput = FAMILIES.get(model)?.renderAssistantOutput(
    { reasoning: "", content: "Wait.", calls: [PATCH_CALL] },
    false,
  ) as string;
  cluster.script = () => ({ output: fullOutput.slice(0, fullOutput.indexOf(" Patch")), end: "length" });
  const request = { model, input: "Hi", tools: AGENT_TOOLS };
  const { events, response } = await collectStream(request);
  expect(events.at(-1)?.type).toBe("response.incomplete");
  for (const truncated of [response, await responses.create(request)]) {
    expect(truncated).toMatchObject({
      status: "incomplete",
      incomplete_details: { reason: "max_output_tokens" },
      output: [{ status: "completed" }, { status: "incomplete", input: "*** Begin" }],
    });
  }
});

it("finds a custom tool's input under another name", async () => {
  mockResponses(cluster, model, { calls: [{ name: "apply_patch", arguments: JSON.stringify({ patch: PATCH }) }] });
  expect((await responses.create({ model, input: "Hi", tools: AGENT_TOOLS })).output).toMatchObject([{ input: PATCH }]);
});

it("returns log probabilities", async () => {
  mockResponses(cluster, model, { content: "Rain, then sun." });
  const { output } = await responses.create({ model, input: "Hi", top_logprobs: 2 });
  const [{ logprobs = [] }] = (output[0] as OpenAI.Responses.ResponseOutputMessage)
    .content as OpenAI.Responses.ResponseOutputText[];
  expect(Buffer.from(logprobs.flatMap(({ bytes }) => bytes)).toString()).toBe("Rain, then sun.");
  expect(logprobs[0].top_logprobs).toHaveLength(2);
});

it("throws in the SDK when a stream is interrupted, and sends no done event", async () => {
  const resume = mockPausedStream(cluster, "Half of", " it", "reset");
  const stream = responses.stream({ model, input: "Hi" }).on("response.output_text.delta", () => resume());
  await expect(stream.finalResponse()).rejects.toMatchObject({ code: "stream_interrupted" });

  const resumeRaw = mockPausedStream(cluster, "Half of", " it", "reset");
  const raw = await responses.create({ model, input: "Hi", stream: true }).asResponse();
  resumeRaw();
  const body = await raw.text();
  expect(body.match(/(?<=^event: ).*/gm)?.slice(-2)).toEqual(["error", "response.failed"]);
  expect(body).not.toContain(".done");
});

it("serves the route without the /v1 prefix", async () => {
  mockResponses(cluster, model, { content: "Hello." });
  const unversionedClient = createOpenAiClient(user).withOptions({ baseURL: url });
  expect((await unversionedClient.responses.create({ model, input: "Hi" })).output_text).toBe("Hello.");
});
