import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, generateText, Output, stepCountIs, streamText, tool } from "ai";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { families, models, toolFamilies } from "../../support/families.ts";
import { mockPausedStream, mockResponses } from "../../support/mock-responses.ts";
import { useStack } from "../../support/stack.ts";

const { user, clusters } = await useStack({ models });
const createProvider = (settings = {}) =>
  createOpenAICompatible({ name: "sluice", baseURL: user.baseURL, apiKey: user.apiKey, ...settings });
const baseRequest = { prompt: "How is the weather?", maxRetries: 0 };

describe.each(families)("%s", (family) => {
  const cluster = clusters[family];
  const itWithTools = it.runIf(toolFamilies.includes(family));
  const request = {
    ...baseRequest,
    model: createProvider()(family),
    providerOptions: { sluice: { reasoningEffort: "high" } },
  };

  it("streams reasoning, text and usage with streamText", async () => {
    mockResponses(cluster, family, { reasoning: "Look outside.", content: "It snows." });
    const result = streamText(request);
    expect((await Array.fromAsync(result.textStream)).join("")).toBe("It snows.");
    expect(await result.reasoningText).toBe("Look outside.");
    expect(await result.finishReason).toBe("stop");
    const { promptTokens, sent } = cluster.lastCall;
    expect(await result.usage).toMatchObject({ inputTokens: promptTokens, outputTokens: sent });
  });

  itWithTools.each(Object.entries({ generateText, streamText }))(
    "runs a tool and replays its reasoning, with %s",
    async (_, generate) => {
      mockResponses(
        cluster,
        family,
        { reasoning: "Ask the tool.", calls: [{ name: "weather", arguments: '{"city": "Oslo", "days": 2}' }] },
        { reasoning: "Now answer.", content: "It snows." },
      );
      const weather = tool({
        inputSchema: z.object({ city: z.string(), days: z.int() }),
        execute: ({ city, days }) => `Snow over ${city} for ${days} days`,
      });
      const result = await generate({ ...request, tools: { weather }, stopWhen: stepCountIs(2) });
      expect(await result.text).toBe("It snows.");
      expect(cluster.lastCall.prompt).toContain("Snow over Oslo for 2 days");
      expect(cluster.lastCall.prompt).toContain("Ask the tool.");
    },
  );

  it("returns structured output", async () => {
    mockResponses(cluster, family, { reasoning: "Cold.", content: '{"celsius": -3}' });
    const { output } = await generateText({
      ...request,
      model: createProvider({ supportsStructuredOutputs: true })(family),
      output: Output.object({ schema: z.object({ celsius: z.number() }) }),
    });
    expect(output).toEqual({ celsius: -3 });
    expect(cluster.lastCall.sampling.structural_tag).toContain("celsius");
  });
});

describe("failures", () => {
  it("exposes the gateway's error message", async () => {
    const error = await generateText({ ...baseRequest, model: createProvider()("gpt-0") }).catch((error) => error);
    expect(APICallError.isInstance(error)).toBe(true);
    expect(error).toMatchObject({ statusCode: 404, isRetryable: false, message: expect.stringContaining("gpt-0") });
  });

  it("reports an interrupted stream as an error", async () => {
    const resume = mockPausedStream(clusters["deepseek-v4"], "It is", " snowing", "reset");
    const errors = [];
    const result = streamText({
      ...baseRequest,
      model: createProvider()("deepseek-v4"),
      onChunk: ({ chunk }) => (chunk.type === "text-delta" ? resume() : undefined),
      onError: ({ error }) => void errors.push(error),
    });
    expect(await result.finishReason).toBe("error");
    expect(errors).toHaveLength(1);
  });
});
