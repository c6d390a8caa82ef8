import OpenAI from "openai";
import { zodFunction, zodResponseFormat } from "openai/helpers/zod";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import { families, models, toolFamilies } from "../../support/families.ts";
import { buildCityTool } from "../../support/fixtures.ts";
import { mockPausedStream, mockResponses } from "../../support/mock-responses.ts";
import { createOpenAiClient } from "../../support/sdks.ts";
import { useStack } from "../../support/stack.ts";

const { user, clusters } = await useStack({
  models: {
    ...models,
    small: { family: "deepseek-v4", contextLength: 10_000 },
  },
});
const openai = createOpenAiClient(user);
const { completions } = openai.chat;
const messages = [{ role: "user" as const, content: "How is the weather?" }];
const buildWeatherCall = (city: string) => ({ name: "get_weather", arguments: `{"city": "${city}"}` });

it("lists the models", async () => {
  const { data } = await openai.models.list();
  expect(data.map(({ id }) => id)).toEqual([...families, "small"]);
});

describe.each(families)("%s", (model) => {
  const cluster = clusters[model];
  const itWithTools = it.runIf(toolFamilies.includes(model));
  const request = { model, messages, reasoning_effort: "high" as const };

  it("completes, with reasoning and the cluster's own usage", async () => {
    mockResponses(cluster, model, { reasoning: "Look outside.", content: "Snow ❄️ in 東京." });
    const completion = await completions.create(request);
    const { promptTokens, sent } = cluster.lastCall;
    expect(completion).toMatchObject({
      object: "chat.completion",
      model,
      choices: [{ message: { content: "Snow ❄️ in 東京.", reasoning_content: "Look outside." }, finish_reason: "stop" }],
      usage: { prompt_tokens: promptTokens, completion_tokens: sent, total_tokens: promptTokens + sent },
    });
    expect(completion._request_id).toBeTruthy();
  });

  it("streams through the iterator", async () => {
    mockResponses(cluster, model, { reasoning: "Look outside.", content: "Snow ❄️ in 東京." });
    const stream = await completions.create({ ...request, stream: true, stream_options: { include_usage: true } });
    const chunks = await Array.fromAsync(stream);
    const choices = chunks.flatMap((chunk) => chunk.choices);
    expect(choices.map(({ delta }) => delta.reasoning_content).join("")).toBe("Look outside.");
    expect(choices.map(({ delta }) => delta.content).join("")).toBe("Snow ❄️ in 東京.");
    expect(choices.flatMap(({ delta }) => delta.role ?? [])).toEqual(["assistant"]);
    expect(choices.flatMap(({ finish_reason }) => finish_reason ?? [])).toEqual(["stop"]);
    expect(chunks.at(-1)?.usage?.completion_tokens).toBe(cluster.lastCall.sent);
  });

  itWithTools("accumulates parallel calls with .stream()", async () => {
    const calls = [buildWeatherCall("Oslo"), buildWeatherCall("Lima")];
    mockResponses(cluster, model, { reasoning: "Two cities.", content: "Checking.", calls });
    const { choices } = await completions
      .stream({ ...request, tools: [buildCityTool("get_weather")] })
      .finalChatCompletion();
    expect(choices).toMatchObject([
      {
        finish_reason: "tool_calls",
        message: { content: "Checking.", tool_calls: calls.map((call) => ({ type: "function", function: call })) },
      },
    ]);
    expect(new Set(choices[0].message.tool_calls?.map(({ id }) => id)).size).toBe(2);
  });

  it("parses a response format with .parse()", async () => {
    mockResponses(cluster, model, { reasoning: "Cold.", content: '{"celsius": -3}' });
    const response_format = zodResponseFormat(z.object({ celsius: z.number() }), "weather");
    const { choices } = await completions.parse({ ...request, response_format });
    expect(choices[0].message.parsed).toEqual({ celsius: -3 });
    expect(cluster.lastCall.prompt).toContain("celsius");
    expect(cluster.lastCall.sampling.structural_tag).toContain("celsius");
  });

  itWithTools.each([false, true])("runs a tool loop with runTools (stream: %s)", async (stream) => {
    mockResponses(
      cluster,
      model,
      { reasoning: "Ask the tool.", calls: [buildWeatherCall("Oslo")] },
      { reasoning: "Now answer.", content: "It snows." },
    );
    const parameters = z.object({ city: z.string() });
    const tool = zodFunction({ name: "get_weather", parameters, function: ({ city }) => `Snow over ${city}` });
    const runner = completions.runTools({ ...request, tools: [tool], stream });
    expect(await runner.finalContent()).toBe("It snows.");
    expect(cluster.lastCall.prompt).toContain("Snow over Oslo");
  });
});

describe("failures", () => {
  const cluster = clusters.small;
  const request = { model: "small", messages };
  const catchError = (pending: Promise<unknown>) => pending.catch((error) => error);

  it("raises AuthenticationError for a wrong key", async () => {
    const error = await catchError(openai.withOptions({ apiKey: "sk-wrong" }).chat.completions.create(request));
    expect(error).toBeInstanceOf(OpenAI.AuthenticationError);
    expect(error).toMatchObject({ code: "invalid_api_key", requestID: expect.any(String) });
  });

  it("raises NotFoundError for an unknown model", async () => {
    const error = await catchError(completions.create({ model: "gpt-0", messages }));
    expect(error).toBeInstanceOf(OpenAI.NotFoundError);
    expect(error.code).toBe("model_not_found");
  });

  it("raises BadRequestError with the invalid parameter", async () => {
    const error = await catchError(completions.create({ ...request, temperature: -1 }));
    expect(error).toBeInstanceOf(OpenAI.BadRequestError);
    expect(error.param).toBe("temperature");
  });

  it("raises BadRequestError for too long a prompt, before a stream starts", async () => {
    const longMessages = [{ role: "user" as const, content: "word ".repeat(11_000) }];
    const error = await catchError(completions.create({ ...request, messages: longMessages, stream: true }));
    expect(error).toBeInstanceOf(OpenAI.BadRequestError);
    expect(error.code).toBe("context_length_exceeded");
  });

  it("raises RateLimitError with Retry-After when the queue is full", async () => {
    cluster.script = () => QUEUE_FULL;
    const error = await catchError(completions.create({ ...request, stream: true }));
    expect(error).toBeInstanceOf(OpenAI.RateLimitError);
    expect(Number(error.headers.get("retry-after"))).toBeGreaterThan(0);
  });

  it.each(["reset", "eof", "abort"] as const)(
    "throws from the iterator when a stream is interrupted: %s",
    async (end) => {
      const resume = mockPausedStream(cluster, "It is", " snowing", end);
      const choices = [];
      async function readStream() {
        for await (const chunk of await completions.create({ ...request, stream: true })) {
          choices.push(...chunk.choices);
          resume();
        }
      }
      expect(await catchError(readStream())).toBeInstanceOf(OpenAI.APIError);
      expect(choices.map(({ delta }) => delta.content).join("")).toMatch(/^It is/);
      expect(choices.filter(({ finish_reason }) => finish_reason)).toEqual([]);
    },
  );

  it("ends the generation when the caller aborts", async () => {
    cluster.script = () => ({ output: Array(5000).fill(" snow"), tokenMs: 5 });
    for await (const _ of await completions.create({ ...request, stream: true })) break;
    await cluster.lastCall.closed;
    expect(cluster.lastCall.sent).toBeLessThan(5000);
  });
});
