import { describe, expect, test } from "vitest";
import { getFamily } from "../../../src/families/registry.ts";
import { QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import { families } from "../../support/families.ts";
import { PIXEL_PNG_BASE64 } from "../../support/fixtures.ts";
import { createAnthropicClient, createOpenAiClient } from "../../support/sdks.ts";
import {
  buildNumberTokens,
  renderPartialReasoning,
  streamWithUsage,
  THINKING,
  useMultiClusterGateway,
} from "./harness.ts";

const shortStallTimeout = { timeouts: { stallSeconds: 0.5 } };
const completions = { transport: "completions" as const };
const { user, tenants, admin, mockRequest, getLogLine } = await useMultiClusterGateway(
  {
    ...Object.fromEntries(families.map((family) => [family, { family }])),
    ...Object.fromEntries(
      ["m", "billed", "restarted", "queueFull", "contextFull", "regional"].map((model) => [model, {}]),
    ),
    generate: { clusters: [shortStallTimeout, {}] },
    completions: { clusters: [{ ...shortStallTimeout, ...completions }, completions] },
    mixed: { clusters: [{}, completions] },
    three: { clusters: [{}, {}, {}] },
    "from-chat": { clusters: [{ transport: "chat" }, {}] },
    "skips-chat": { clusters: [{}, { transport: "chat" }, {}] },
  },
  { payer: {}, local: { regions: ["r0"], models: ["regional"] } },
);

const truncateAfter = (output: string | string[]) => ({ output, end: "eof" as const });
const mockInterruptedRequest = () => mockRequest(truncateAfter("One two"), { output: " three." });
const FULL_TEXT = "One two three.";
const INTERRUPTED_ERROR = /was interrupted/;

describe("a broken stream is continued", () => {
  describe.each(["generate", "completions"])("over %s", (model) => {
    test.each(["reset", "abort", "stall"] as const)("after a %s", async (end) => {
      const { messages, calls, getPromptSuffix } = mockRequest({ output: "One two", end }, { output: " three." });
      const { result, usage } = await streamWithUsage(user, { model, messages });
      expect(result).toMatchObject({ content: FULL_TEXT, finish: "stop" });
      expect(usage).toMatchObject({ prompt_tokens: calls[0].promptTokens, completion_tokens: 5 });
      expect([getPromptSuffix(), calls[1].path]).toEqual([
        "One two",
        model === "generate" ? "/generate" : "/v1/completions",
      ]);
      await calls[0].closed;
    });
  });

  test("from one transport to the other", async () => {
    const { messages, calls } = mockInterruptedRequest();
    expect((await user.stream({ model: "mixed", messages })).content).toBe(FULL_TEXT);
    expect(calls.map(({ path }) => path)).toEqual(["/generate", "/v1/completions"]);
  });

  test("through Messages", async () => {
    const client = createAnthropicClient(user);
    const stream = client.messages.stream({ model: "m", max_tokens: 50, messages: mockInterruptedRequest().messages });
    expect(await stream.finalMessage()).toMatchObject({
      content: [{ type: "text", text: FULL_TEXT }],
      stop_reason: "end_turn",
      usage: { output_tokens: 5 },
    });
  });

  test("through Responses", async () => {
    const client = createOpenAiClient(user);
    expect(
      await client.responses.stream({ model: "m", input: mockInterruptedRequest().text }).finalResponse(),
    ).toMatchObject({
      status: "completed",
      output: [{ content: [{ text: FULL_TEXT }] }],
      usage: { output_tokens: 5 },
    });
  });

  test.each(families.filter((family) => getFamily(family).supportsImages))("with its images, for %s", async (model) => {
    const { text, calls } = mockRequest(truncateAfter(renderPartialReasoning(model, "Hm")), { output: " so" });
    const image = `data:image/png;base64,${PIXEL_PNG_BASE64}`;
    const content = [
      { type: "text", text },
      { type: "image_url", image_url: { url: image } },
    ];
    expect((await user.stream({ model, ...THINKING, messages: [{ role: "user", content }] })).reasoning).toBe("Hm so");
    expect(calls.map(({ body }) => body.image_data)).toEqual([[image], [image]]);
  });

  test("with log-probabilities for every token, also one that was buffered", async () => {
    const { messages } = mockRequest(truncateAfter("One <"), { output: " two" });
    const tokens: string[] = [];
    for await (const { choices } of user.chunks({ model: "m", messages, logprobs: true }))
      tokens.push(...(choices[0]?.logprobs?.content ?? []).map(({ token }) => token));
    expect(tokens).toEqual(["One", " ", "<", " two"]);
  });

  test("for one choice of two", async () => {
    const respond = (suffix: string) => ({ output: suffix ? " three." : "Other." });
    const { messages, calls } = mockRequest(truncateAfter("One two"), respond, respond);
    const texts = ["", ""];
    for await (const { choices } of user.chunks({ model: "m", messages, n: 2 }))
      for (const { index, delta } of choices) texts[index] += delta.content ?? "";
    expect(texts.sort()).toEqual([FULL_TEXT, "Other."]);
    expect(calls).toHaveLength(3);
  });

  test("to a stop string that spans the failover", async () => {
    const { messages } = mockInterruptedRequest();
    expect(await user.stream({ model: "m", messages, stop: "two three" })).toMatchObject({ content: "One " });
  });

  test("with the remaining max_tokens", async () => {
    const { messages, calls } = mockRequest(truncateAfter("One two"), { output: " three four five" });
    const { result, usage } = await streamWithUsage(user, { model: "m", messages, max_tokens: 3 });
    expect(result).toMatchObject({ content: "One two three", finish: "length" });
    expect([calls[1].sampling.max_new_tokens, usage?.completion_tokens]).toEqual([1, 3]);
  });

  test("or ends with `length`, if the response has contextFull the context", async () => {
    const error = "The input (64 tokens) is longer than the model's context length (64 tokens).";
    const { messages, calls } = mockRequest(truncateAfter("One two"), { error });
    expect(await user.stream({ model: "contextFull", messages })).toMatchObject({
      content: "One two",
      finish: "length",
    });
    expect(calls).toHaveLength(2);
  });

  test("once a full queue has capacity", async () => {
    const { messages, getPromptSuffix } = mockRequest(truncateAfter("One two"), QUEUE_FULL, { output: " three." });
    expect((await user.stream({ model: "queueFull", messages })).content).toBe(FULL_TEXT);
    expect(getPromptSuffix(2)).toBe("One two");
  });

  test("skipping a chat upstream", async () => {
    const { messages, calls } = mockInterruptedRequest();
    expect((await user.stream({ model: "skips-chat", messages })).content).toBe(FULL_TEXT);
    expect(calls.map(({ path }) => path)).toEqual(["/generate", "/generate"]);
  });
});

describe("a special token stays text in the continuation", () => {
  test("if the client wrote it, so that the prompt is sent as token ids", async () => {
    const { text, calls, getPromptSuffix } = mockInterruptedRequest();
    await user.stream({ model: "m", messages: [{ role: "user", content: `${text}<｜Assistant｜>` }] });
    expect([calls[1].body.text, getPromptSuffix()]).toEqual([undefined, "One two"]);
    expect(calls[1].specialTokens).toEqual(calls[0].specialTokens);
  });

  test("if the model copied it, while the model's own markup is tokens", async () => {
    const { messages, calls, getPromptSuffix } = mockRequest(truncateAfter("Hm</think>Say <｜User｜>"), {
      output: " twice.",
    });
    expect((await user.stream({ model: "m", messages, ...THINKING })).content).toBe("Say <｜User｜> twice.");
    expect(getPromptSuffix()).toBe("Hm</think>Say <｜User｜>");
    expect(calls[1].specialTokens).toEqual([...calls[0].specialTokens, "</think>"]);
  });

  test("if a prefill began it and the model finished it", async () => {
    const { messages, calls } = mockRequest(truncateAfter("er｜> it"), { output: " is." });
    const prefill = { role: "assistant", content: "Say <｜Us", prefix: true };
    expect((await user.stream({ model: "m", messages: [...messages, prefill] })).content).toBe("er｜> it is.");
    expect(calls[1].specialTokens).toEqual(calls[0].specialTokens);
  });

  const endTokens = families.flatMap((family) => getFamily(family).dialect.endTokens.map((token) => [family, token]));
  test.each(endTokens)("if it would have ended the turn: %s, %s", async (model, token) => {
    const { messages, calls } = mockRequest(truncateAfter(renderPartialReasoning(model, `Hm${token}`)), {});
    await user.stream({ model, messages, ...THINKING });
    const [before, after] = calls.map(({ specialTokens }) =>
      specialTokens.filter((specialToken) => specialToken === token),
    );
    expect(after).toEqual(before);
  });
});

describe("an unstreamed response", () => {
  test("is continued if it is long", async () => {
    const head = buildNumberTokens(300);
    const { messages, getPromptSuffix } = mockRequest(truncateAfter(head), { output: " end" });
    const { choices, usage } = await user.complete({ model: "m", messages });
    expect([choices[0].message.content, usage?.completion_tokens]).toEqual([`${head.join("")} end`, 302]);
    expect(getPromptSuffix()).toBe(head.join(""));
  });

  test("restarts if it is short, and only the second attempt is billed", async () => {
    const { messages, getPromptSuffix } = mockRequest(truncateAfter("One two"), { output: "Again" });
    expect((await user.chat({ model: "restarted", messages })).content).toBe("Again");
    expect(getPromptSuffix()).toBe("");
    expect(await getLogLine("restarted")).toMatchObject({ recoveries: ["restarted"], completionTokens: 2 });
  });
});

describe("a constrained answer is never continued", () => {
  const request = { model: "m", ...THINKING, response_format: { type: "json_object" } };
  const head = truncateAfter([...buildNumberTokens(300), "</think>", '{"a":']);

  test("a stream fails", async () => {
    const { messages, calls } = mockRequest(head, { output: "1}" });
    await expect(user.stream({ ...request, messages })).rejects.toThrow(INTERRUPTED_ERROR);
    expect(calls).toHaveLength(1);
  });

  test("an unstreamed response restarts", async () => {
    const { messages, calls, getPromptSuffix } = mockRequest(head, { output: 'Hm</think>{"b":2}' });
    expect(await user.chat({ ...request, messages })).toMatchObject({ reasoning: "Hm", content: '{"b":2}' });
    expect([getPromptSuffix(), calls[1].sampling.structural_tag]).toEqual(["", calls[0].sampling.structural_tag]);
  });
});

describe("a stream fails visibly", () => {
  test("when two clusters have failed mid-stream, and reaches no third", async () => {
    const { messages, calls } = mockRequest(truncateAfter("One"), truncateAfter(" two"), { output: " three." });
    await expect(user.stream({ model: "three", messages })).rejects.toThrow(/2 clusters of model/);
    expect(calls).toHaveLength(2);
  });

  test("when it came from a chat upstream", async () => {
    const { messages, calls } = mockInterruptedRequest();
    await expect(user.stream({ model: "from-chat", messages })).rejects.toThrow(INTERRUPTED_ERROR);
    expect(calls).toHaveLength(1);
  });

  test("rather than leave its tenant's regions", async () => {
    const { messages, calls } = mockInterruptedRequest();
    await expect(tenants.local.stream({ model: "regional", messages })).rejects.toThrow(INTERRUPTED_ERROR);
    expect(calls).toHaveLength(1);
  });
});

test("a recovered response is billed once, logged and counted", async () => {
  const { messages, calls } = mockRequest(
    { ...truncateAfter("One two"), cachedTokens: 1 },
    { output: " three.", cachedTokens: 4 },
  );
  await tenants.payer.stream({ model: "billed", messages });
  const tokens = { promptTokens: calls[0].promptTokens, cachedTokens: 1, completionTokens: 5 };
  expect(await getLogLine("billed")).toMatchObject({
    ...tokens,
    cluster: "billed-1",
    clusterFaults: [{ cluster: "billed-0", kind: "failed" }],
    recoveries: ["continued"],
    flaws: ["broken-stream"],
  });
  const getUsage = async () => (await admin("GET", "/admin/usage?tenant=payer")).json();
  await expect.poll(getUsage).toMatchObject({ requests: 1, ...tokens });
  const metrics = await (await admin("GET", "/admin/metrics")).text();
  const series = 'model="billed",version="a",cluster="billed-1"';
  expect(metrics).toContain(`sluice_recoveries_total{${series},kind="continued"} 1\n`);
  expect(metrics).toContain(`sluice_output_flaws_total{${series},kind="broken-stream"} 1\n`);
});
