import { afterAll, describe, expect, test } from "vitest";
import { getFamily } from "../../../src/families/registry.ts";
import { QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import { families } from "../../support/families.ts";
import { createAnthropicClient } from "../../support/sdks.ts";
import { createSseResponse, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import {
  buildNumberTokens,
  renderPartialReasoning,
  streamWithUsage,
  THINKING,
  useMultiClusterGateway,
} from "./harness.ts";

const upstream = await startRecordingProxy({});
afterAll(upstream.close);
const { user, tenants, mockRequest, getLogLine } = await useMultiClusterGateway(
  {
    ...Object.fromEntries(families.map((family) => [family, { family }])),
    ...Object.fromEntries(["m", "requested", "looping", "by-tenant", "moved"].map((model) => [model, {}])),
    "by-version": { maxThinkingTokens: 5 },
    single: { clusters: [{}] },
    upstream: { clusters: [{ transport: "chat", url: upstream.url }] },
  },
  { capped: { maxThinkingTokens: 5 } },
);

const withBudget = (budget_tokens: number) => ({ thinking: { type: "enabled", budget_tokens } });
const endlessReasoning = { output: buildNumberTokens(100), end: "stall" as const };
const answer = { output: "Done." };
const LOOP: string[] = Array(400).fill(" Wait, let me check again.");
const FIVE_TOKENS = buildNumberTokens(5).join("");
const EXPECTED_RESULT = { reasoning: FIVE_TOKENS, content: "Done.", finish: "stop" };

describe.each(families)("a thinking budget makes %s answer", (model) => {
  const reasoningResponse = {
    ...endlessReasoning,
    output: [renderPartialReasoning(model, "Hm"), ...endlessReasoning.output],
  };
  const reasoning = `Hm${buildNumberTokens(4).join("")}`;

  test("after its reasoning end marker", async () => {
    const { messages, calls, getPromptSuffix } = mockRequest(reasoningResponse, answer);
    const { result, usage } = await streamWithUsage(user, { model, messages, ...withBudget(5), max_tokens: 50 });
    expect(result).toMatchObject({ ...EXPECTED_RESULT, reasoning });
    expect(getPromptSuffix()).toBe(renderPartialReasoning(model, reasoning) + getFamily(model).endReasoning);
    expect(usage).toMatchObject({ completion_tokens: 8, completion_tokens_details: { reasoning_tokens: 5 } });
    expect(calls[1].sampling.max_new_tokens).toBe(45);
    await calls[0].closed;
  });

  test("under a grammar that starts at the answer", async () => {
    const { messages, calls } = mockRequest(reasoningResponse, { output: "{}" });
    const result = await user.stream({ model, messages, ...withBudget(5), response_format: { type: "json_object" } });
    expect(result).toMatchObject({ reasoning, content: "{}" });
    const { format } = JSON.parse(calls[1].sampling.structural_tag as string);
    expect(format.elements?.[0] ?? format).toMatchObject({ type: "json_schema" });
  });
});

describe("a thinking budget", () => {
  test("may be reasoning.max_tokens, and is not an output error when the client set it", async () => {
    const { messages } = mockRequest(endlessReasoning, answer);
    const request = { model: "requested", messages, ...THINKING, reasoning: { max_tokens: 5 } };
    expect(await user.stream(request)).toMatchObject(EXPECTED_RESULT);
    const line = await getLogLine("requested");
    expect([line.recoveries, line.flaws, line.clusterFaults]).toEqual([["budget"], undefined, undefined]);
  });

  test("is enforced in Messages", async () => {
    const client = createAnthropicClient(user);
    const { messages } = mockRequest({ ...endlessReasoning, output: buildNumberTokens(1100) }, answer);
    const thinking = { type: "enabled" as const, budget_tokens: 1024 };
    const { content } = await client.messages
      .stream({ model: "m", max_tokens: 2000, messages, thinking })
      .finalMessage();
    expect(content).toMatchObject([{ thinking: buildNumberTokens(1024).join("") }, { text: "Done." }]);
  });

  test.each([
    ["by-version", user],
    ["by-tenant", tenants.capped],
  ])("is capped %s, and reaching the cap is an output error", async (model, client) => {
    const { messages } = mockRequest(endlessReasoning, answer);
    expect(await client.stream({ model, messages, ...withBudget(50) })).toMatchObject(EXPECTED_RESULT);
    expect(await getLogLine(model)).toMatchObject({ recoveries: ["budget"], flaws: ["overthinking"] });
  });

  test("is enforced to within a frame when unstreamed", async () => {
    const { messages } = mockRequest(endlessReasoning, answer);
    const result = await user.chat({ model: "m", messages, ...withBudget(5) });
    expect(result).toMatchObject({ ...EXPECTED_RESULT, reasoning: buildNumberTokens(65).join("") });
  });

  test("does not limit the answer", async () => {
    const { messages } = mockRequest({ output: ["Hm", "</think>", ...buildNumberTokens(20)] });
    expect((await user.stream({ model: "m", messages, ...withBudget(5) })).content).toBe(
      buildNumberTokens(20).join(""),
    );
  });

  test("counts across a failover", async () => {
    const [head, tail] = [endlessReasoning.output.slice(0, 3), endlessReasoning.output.slice(3)];
    const { messages } = mockRequest({ output: head, end: "eof" }, { ...endlessReasoning, output: tail }, answer);
    expect(await user.stream({ model: "moved", messages, ...withBudget(5) })).toMatchObject(EXPECTED_RESULT);
    expect((await getLogLine("moved")).recoveries).toEqual(["continued", "budget"]);
  });

  test("waits for its only cluster, if that has a full queue", async () => {
    const { messages } = mockRequest(endlessReasoning, QUEUE_FULL, answer);
    expect(await user.stream({ model: "single", messages, ...withBudget(5) })).toMatchObject(EXPECTED_RESULT);
  });
});

describe("a loop", () => {
  test("in reasoning is ended, and is still an output error", async () => {
    const { messages, getPromptSuffix } = mockRequest({ output: LOOP, end: "stall" }, answer);
    const result = await user.stream({ model: "looping", messages, ...THINKING });
    expect(result).toMatchObject({ content: "Done.", finish: "stop" });
    expect(result.reasoning.length).toBeLessThan(LOOP.join("").length / 2);
    expect(getPromptSuffix()).toBe(`${result.reasoning}</think>`);
    expect(await getLogLine("looping")).toMatchObject({ recoveries: ["loop"], flaws: ["loop"] });
  });

  test("in the answer is not interrupted", async () => {
    const { messages } = mockRequest({ output: ["Hm", "</think>", ...LOOP] });
    expect((await user.stream({ model: "m", messages, ...THINKING })).content).toBe(LOOP.join(""));
  });
});

describe("a chat upstream, which cannot be continued, ends with `length`", () => {
  test.each([
    ["at its budget", buildNumberTokens(100), withBudget(5)],
    ["in a loop", LOOP, THINKING],
  ])("%s", async (_, tokens, request) => {
    const chunks = tokens.map((reasoning_content, index) => ({
      choices: [{ delta: { reasoning_content } }],
      usage: { prompt_tokens: 1, completion_tokens: index + 1 },
    }));
    upstream.posts.length = 0;
    upstream.routes["/v1/chat/completions"] = () => createSseResponse(chunks);
    const result = await user.stream({ model: "upstream", ...request });
    expect(result).toMatchObject({ content: "", finish: "length" });
    expect(result.reasoning.length).toBeLessThan(tokens.join("").length / 2);
    expect(upstream.posts).toHaveLength(1);
  });
});
