import { afterAll, describe, expect, test } from "vitest";
import { useStack } from "../../support/stack.ts";
import { createSseResponse, getLastPost, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import {
  ANSWER_FORMAT,
  ANSWER_SCHEMA,
  buildFunctionTool,
  buildUserRequest,
  WEATHER_CALL,
} from "../../support/transports/requests.ts";

const PATH = "/v1/chat/completions";
const upstream = await startRecordingProxy({});
afterAll(upstream.close);
const cluster = { transport: "chat", url: upstream.url } as const;
const { user, tenants } = await useStack({
  models: {
    v32: { family: "deepseek-v3.2", cluster },
    v4: { family: "deepseek-v4", cluster },
    k3: { family: "kimi-k3", cluster },
    named: { family: "deepseek-v4", cluster: { ...cluster, model: "a" } },
    renamed: { family: "deepseek-v4", cluster: { ...cluster, model: "b" } },
    parserless: { family: "deepseek-v4", cluster: { transport: "chat" } },
  },
  tenants: { restricted: { tools: { deny: ["run_shell"] }, maxEffort: "high" } },
});

const buildChunk = (delta: object | null, finish_reason: string | null = null) => ({
  choices: [{ delta, finish_reason }],
});
const buildCallDelta = (index: number, part: object) => ({ tool_calls: [{ index, function: part }] });
const splitIntoCharacters = (field: string, text: string) => [...text].map((character) => ({ [field]: character }));
const THINKING = { reasoning_effort: "high" };
const TOOLS = { tools: [buildFunctionTool("weather")] };

function mockDeltas(deltas: (object | null)[], finish = "stop", usage?: object) {
  const usageChunks = usage ? [{ choices: [], usage }] : [];
  upstream.routes[PATH] = () =>
    createSseResponse([...deltas.map((delta) => buildChunk(delta)), buildChunk({}, finish), ...usageChunks, "[DONE]"]);
}

describe.each(["chat", "stream"] as const)("%s", (method) => {
  test.each(["reasoning_content", "reasoning"])("forwards %s, text and calls", async (field) => {
    const first = [
      buildCallDelta(0, { name: "weather", arguments: '{"city":' }),
      buildCallDelta(0, { arguments: '"Oslo"}' }),
    ];
    mockDeltas(
      [{ [field]: "Hm." }, { content: "One moment." }, ...first, buildCallDelta(1, { name: "weather" })],
      "tool_calls",
    );
    expect(await user[method]({ model: "v4", ...THINKING, ...TOOLS })).toEqual({
      reasoning: "Hm.",
      content: "One moment.",
      calls: [WEATHER_CALL, { name: "weather", arguments: "{}" }],
      finish: "tool_calls",
    });
  });

  test("an answer without reasoning is content", async () => {
    mockDeltas(splitIntoCharacters("content", "Hello."));
    expect(await user[method]({ model: "k3" })).toMatchObject({ reasoning: "", content: "Hello." });
  });

  test("text that only looks like the start of a marker is kept", async () => {
    mockDeltas([{ reasoning_content: "Is a <" }, { content: "Yes, a <" }]);
    const result = await user[method]({ model: "v4", ...THINKING });
    expect(result).toMatchObject({ reasoning: "Is a <", content: "Yes, a <" });
  });
});

describe("a nonstandard upstream", () => {
  const buildCallPart = (id: string, text: string, index?: number) => ({
    tool_calls: [{ index, id, function: { name: "weather", arguments: text } }],
  });

  test.each([0, undefined])("may repeat each call's name, and give all the index %s", async (index) => {
    const buildCallDeltas = (id: string) => [
      buildCallPart(id, '{"city":', index),
      null,
      buildCallPart(id, '"Oslo"}', index),
    ];
    mockDeltas([...buildCallDeltas("x"), ...buildCallDeltas("y")], "tool_calls");
    expect((await user.chat({ model: "v4", ...TOOLS })).calls).toEqual([WEATHER_CALL, WEATHER_CALL]);
  });

  test("may filter a response, which is not a cluster failure", async () => {
    mockDeltas([], "content_filter");
    expect((await user.post({ model: "v4" })).status).toBe(400);
  });

  test("may serve two models from one URL", async () => {
    mockDeltas([{ content: "Hi." }]);
    for (const [model, served] of Object.entries({ named: "a", renamed: "b" })) {
      await user.chat({ model });
      expect(getLastPost(upstream).body).toMatchObject({ model: served });
    }
  });

  test("is never sent a lone surrogate", async () => {
    mockDeltas([{ content: "Hi." }]);
    const turn = { role: "assistant", name: "\ud83d", content: "", reasoning_content: "\ud83d" };
    await user.chat({
      model: "v4",
      messages: [{ role: "user", content: "Hi" }, turn, { role: "user", content: "Go" }],
    });
    expect(JSON.stringify(getLastPost(upstream).body)).not.toContain("\\ud83d");
  });
});

const INVOKE =
  '<｜DSML｜invoke name="weather">\n<｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>\n</｜DSML｜invoke>';
const wrapInvoke = (wrapper: string) => `\n\n<｜DSML｜${wrapper}>\n${INVOKE}\n</｜DSML｜${wrapper}>`;

describe.each([
  ["whole", (field: string, text: string) => [{ [field]: text }]],
  ["a character at a time", splitIntoCharacters],
])("markers that an upstream leaks, %s", (_, split) => {
  const expectCall = (calls: { arguments: string }[]) =>
    expect(calls.map((call) => JSON.parse(call.arguments))).toEqual([{ city: "Oslo" }]);

  test("K3's reasoning and end token in content", async () => {
    mockDeltas(split("content", "One word.<|close|>think<|sep|>42<|end_of_msg|>"));
    expect(await user.stream({ model: "k3" })).toMatchObject({ reasoning: "One word.", content: "42" });
  });

  test("K3's end token after reasoning that was split", async () => {
    mockDeltas([{ reasoning_content: "One word." }, ...split("content", "42<|close|>response<|sep|><|end_of_msg|>")]);
    expect(await user.stream({ model: "k3" })).toMatchObject({ reasoning: "One word.", content: "42" });
  });

  test("a V3.2 call inside reasoning", async () => {
    mockDeltas(split("reasoning_content", `Look it up.${wrapInvoke("function_calls")}`));
    const result = await user.stream({ model: "v32", ...THINKING, ...TOOLS });
    expect(result).toMatchObject({ reasoning: "Look it up.", content: "", finish: "tool_calls" });
    expectCall(result.calls);
  });

  test.each([wrapInvoke("tool_calls"), `\n\n${INVOKE}`])("a V4 call after prose", async (markup) => {
    mockDeltas(split("content", `One moment.${markup}`));
    const result = await user.stream({ model: "v4", ...TOOLS });
    expect(result).toMatchObject({ content: "One moment.", finish: "tool_calls" });
    expectCall(result.calls);
  });

  test("the wrapper around a call that was parsed", async () => {
    const before = split("content", "One moment.\n\n<｜DSML｜tool_calls>\n");
    mockDeltas(
      [...before, buildCallDelta(0, WEATHER_CALL), ...split("content", "\n</｜DSML｜tool_calls>")],
      "tool_calls",
    );
    expect(await user.stream({ model: "v4", ...TOOLS })).toMatchObject({
      content: "One moment.",
      calls: [WEATHER_CALL],
    });
  });
});

describe("preprocessing", () => {
  test("a denied tool is neither offered nor returned, parsed or leaked", async () => {
    const leaked = { content: INVOKE.replace("weather", "run_shell") };
    mockDeltas(
      [leaked, buildCallDelta(0, { name: "run_shell", arguments: "{}" }), buildCallDelta(1, WEATHER_CALL)],
      "tool_calls",
    );
    const result = await tenants.restricted.chat({
      model: "v4",
      tools: [buildFunctionTool("run_shell"), buildFunctionTool("weather")],
    });
    expect(result).toMatchObject({ content: "", calls: [WEATHER_CALL] });
    expect(JSON.stringify(getLastPost(upstream).body)).not.toContain("run_shell");
  });

  test("one call is returned when calls may not be parallel", async () => {
    mockDeltas([buildCallDelta(0, WEATHER_CALL), buildCallDelta(1, WEATHER_CALL)], "tool_calls");
    expect((await user.chat({ model: "v4", ...TOOLS, parallel_tool_calls: false })).calls).toHaveLength(1);
  });

  test.each([{}, { reasoning_effort: "max" }, { chat_template_kwargs: { thinking_effort: "max" } }])(
    "effort is clamped: %j",
    async (fields) => {
      mockDeltas([{ content: "Hi" }]);
      await tenants.restricted.chat({ model: "k3", ...fields });
      const { body } = getLastPost(upstream);
      expect(body.chat_template_kwargs).toMatchObject({ thinking: true, thinking_effort: "high" });
      expect(JSON.stringify(body)).not.toContain('"max"');
    },
  );

  test("the namespace is the tenant's, and a client's own fields are not forwarded", async () => {
    mockDeltas([{ content: "Hi" }]);
    await tenants.restricted.chat({ model: "v4", cache_salt: "client-value", lora_path: "client-value" });
    const { body } = getLastPost(upstream);
    expect(body).toMatchObject({ cache_salt: '["restricted",""]', skip_special_tokens: false });
    expect(JSON.stringify(body)).not.toContain("client-value");
  });

  test("a stop string applies to content only", async () => {
    mockDeltas([{ reasoning_content: "a END b" }, ...splitIntoCharacters("content", "one END two")]);
    const result = await user.chat({ model: "v4", ...THINKING, stop: " END" });
    expect(result).toMatchObject({ reasoning: "a END b", content: "one" });
  });

  test("special tokens get word joiners wherever a client wrote them, which are stripped from the output", async () => {
    const token = "<|open|>";
    upstream.routes[PATH] = ({ messages }) =>
      createSseResponse([buildChunk({ content: messages[0].content }, "stop"), "[DONE]"]);
    const call = { id: "a", type: "function", function: { name: "weather", arguments: '{"city":"\\u003c|open|>"}' } };
    const result = await user.chat({
      model: "k3",
      tools: [{ type: "function", function: { name: "weather", description: token } }],
      messages: [
        ...buildUserRequest(["See <|op", "en|>"].map((text) => ({ type: "text", text }))).messages,
        { role: "assistant", reasoning_content: token, tool_calls: [call] },
        { role: "tool", tool_call_id: "a", content: token },
      ],
    });
    const sent = JSON.stringify(getLastPost(upstream).body);
    expect(sent).not.toContain(token);
    expect(sent.replaceAll("\u2060", "").split(token)).toHaveLength(6);
    expect(result.content).toBe(`See ${token}`);
  });
});

describe("constraints", () => {
  test("are sent as the request's own fields", async () => {
    mockDeltas([{ content: '{"why":"a","answer":1}' }]);
    await user.chat({ model: "v4", ...ANSWER_FORMAT });
    expect(getLastPost(upstream).body.response_format.json_schema.schema).toEqual(ANSWER_SCHEMA);
    const tool_choice = { type: "function", function: { name: "weather" } };
    mockDeltas([buildCallDelta(0, WEATHER_CALL)], "tool_calls");
    await user.chat({
      model: "v4",
      tools: [buildFunctionTool("other"), buildFunctionTool("weather")],
      tool_choice,
      ...ANSWER_FORMAT,
    });
    expect(getLastPost(upstream).body).toMatchObject({ tool_choice, tools: [{ function: { name: "weather" } }] });
    expect(getLastPost(upstream).body.response_format).toBeUndefined();
  });

  test.each([
    [{ model: "v4", ...TOOLS, ...ANSWER_FORMAT }, "tools with a response format"],
    [{ model: "parserless", ...TOOLS, tool_choice: "required" }, "a forced call"],
    [{ model: "parserless", tools: [buildFunctionTool("weather", true)] }, "a strict tool"],
  ])("are rejected where the upstream would not enforce them: %#", async (request, expectedMessage) => {
    await expect(user.chat(request)).rejects.toThrow(new RegExp(`400.*${expectedMessage}`));
  });
});

describe("usage", () => {
  test("is the upstream's own", async () => {
    const usage = { prompt_tokens: 70, completion_tokens: 9, prompt_tokens_details: { cached_tokens: 64 } };
    mockDeltas([{ content: "Hi" }], "stop", usage);
    expect((await user.complete({ model: "v4" })).usage).toMatchObject(usage);
  });

  test("is estimated from the frames where there is none", async () => {
    mockDeltas(splitIntoCharacters("content", "abc"));
    const { usage } = await user.complete({ model: "v4", ...buildUserRequest("word".repeat(100)) });
    expect(usage?.completion_tokens).toBe(3);
    expect(usage?.prompt_tokens).toBeCloseTo(120, -2);
  });

  test("is estimated from the length of a call that came in one frame", async () => {
    mockDeltas(
      [buildCallDelta(0, { name: "weather", arguments: JSON.stringify({ city: "word".repeat(100) }) })],
      "tool_calls",
    );
    expect((await user.complete({ model: "v4", ...TOOLS })).usage?.completion_tokens).toBe(104);
  });

  test("counts reasoning that the upstream split off", async () => {
    mockDeltas(
      [...splitIntoCharacters("reasoning_content", "abcde"), ...splitIntoCharacters("content", "fg")],
      "stop",
      {
        prompt_tokens: 7,
        completion_tokens: 7,
      },
    );
    const { usage } = await user.complete({ model: "v4", ...THINKING });
    expect(usage?.completion_tokens_details?.reasoning_tokens).toBeOneOf([5, 6]);
  });

  test("counts no reasoning for an answer without reasoning", async () => {
    mockDeltas(splitIntoCharacters("content", "Hello."));
    expect((await user.complete({ model: "k3" })).usage?.completion_tokens_details?.reasoning_tokens).toBe(0);
  });
});

const partialChunk = buildChunk({ content: "Half" });
test.each([
  ["an overflow", () => Response.json({ message: "This model's maximum context length is 8" }, { status: 400 }), 400],
  ["a full queue", () => createSseResponse([{ error: { message: "The request queue is full.", code: 503 } }]), 429],
  ["a rejected key", () => Response.json({ error: "Unauthorized" }, { status: 401 }), 503],
  ["an error frame", () => createSseResponse([partialChunk, { error: "boom" }, "[DONE]"]), 502],
  ["an abort", () => createSseResponse([partialChunk, buildChunk({}, "abort"), "[DONE]"]), 502],
  ["no finish reason", () => createSseResponse([partialChunk, "[DONE]"]), 502],
])("%s is an error", async (_, respond, status) => {
  upstream.routes[PATH] = respond;
  expect((await user.post({ model: "v4" })).status).toBe(status);
});
