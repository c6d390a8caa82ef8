// End-to-end regression tests for bugs reported against inference servers' own prompt renderers and output parsers.
import { describe, expect, it } from "vitest";
import { useChat } from "../../support/chat/harness.ts";
import { buildCityTool, PIXEL_PNG_BASE64 } from "../../support/fixtures.ts";
import { mockPausedStream } from "../../support/mock-responses.ts";

const { user, clusters, getUpstreamCall, getResultForOutput } = await useChat({
  models: {
    v32: { family: "deepseek-v3.2", frames: "incremental" },
    v4: { family: "deepseek-v4", frames: "incremental" },
    v4Launch: { family: "deepseek-v4", version: { efforts: "launch" } },
    withoutExperts: { family: "deepseek-v4", version: { returnRoutedExperts: true } },
    withExperts: { family: "deepseek-v4", routedExperts: true, version: { returnRoutedExperts: true } },
    k3: { family: "kimi-k3" },
  },
});

const tools = [buildCityTool("get_weather"), buildCityTool("get_time")];
const THINKING = { chat_template_kwargs: { thinking: true } };
const INVOKE = `<｜DSML｜invoke name="get_weather">
<｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>
</｜DSML｜invoke>`;
const CALL = { name: "get_weather", arguments: '{"city": "Oslo"}' };
const wrapInvokes = (tag: string, body = INVOKE) => `<｜DSML｜${tag}>\n${body}\n</｜DSML｜${tag}>`;

describe("DeepSeek V4", () => {
  it("is rendered by its own encoder", async () => {
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Weather?" },
      { role: "assistant", content: null, tool_calls: [{ id: "call_1", type: "function", function: CALL }] },
      { role: "tool", tool_call_id: "call_1", content: "Snow" },
    ];
    const { prompt } = await getUpstreamCall("v4", { messages, tools });
    const [preamble, ...turns] = prompt.split("<｜User｜>");
    expect(preamble).toMatch(/^<｜begin▁of▁sentence｜>Be brief\.\n\n## Tools/);
    expect(turns).toEqual([
      `Weather?<｜Assistant｜></think>\n\n${wrapInvokes("tool_calls")}<｜end▁of▁sentence｜>`,
      "<tool_result>Snow</tool_result><｜Assistant｜></think>",
    ]);
  });

  it("takes thinking from chat_template_kwargs.thinking", async () => {
    expect((await getUpstreamCall("v4")).prompt).toMatch(/<｜Assistant｜><\/think>$/);
    expect((await getUpstreamCall("v4", THINKING)).prompt).toMatch(/<｜Assistant｜><think>$/);
    const overridden = { chat_template_kwargs: { thinking: false }, reasoning_effort: "high" };
    expect((await getUpstreamCall("v4", overridden)).prompt).toMatch(/<｜Assistant｜><\/think>$/);
  });

  it.each([
    ["v4", "minimal", undefined],
    ["v4", "medium", "Absolute maximum"],
    ["v4", "xhigh", "Absolute maximum"],
    ["v4", "max", "Beyond maximum"],
    ["v4Launch", "xhigh", undefined],
    ["v4Launch", "max", "Absolute maximum"],
  ] as const)("clamps effort to a level that the checkpoint has: %s, %s", async (model, effort, text) => {
    const { prompt } = await getUpstreamCall(model, { ...THINKING, reasoning_effort: effort });
    expect(prompt.match(/Reasoning Effort: (\w+ \w+)/)?.[1]).toBe(text);
  });

  it("renders no tools under tool_choice none", async () => {
    const { prompt } = await getUpstreamCall("v4", { tools, tool_choice: "none" });
    expect(prompt).toBe("<｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜></think>");
  });

  it("renders and allows only the tool that tool_choice names", async () => {
    const tool_choice = { type: "function", function: { name: "get_time" } };
    const { prompt, sampling } = await getUpstreamCall("v4", { tools, tool_choice });
    for (const text of [prompt, sampling.structural_tag]) {
      expect(text).toContain("get_time");
      expect(text).not.toContain("get_weather");
    }
  });

  it("encodes parallel_tool_calls in the grammar", async () => {
    const getGrammar = async (request: object) =>
      (await getUpstreamCall("v4", { tools, ...request })).sampling.structural_tag;
    const repetition = '"type":"tags_with_separator"';
    expect(await getGrammar({ tool_choice: "required" })).toContain(repetition);
    expect(await getGrammar({ tool_choice: "required", parallel_tool_calls: false })).not.toContain(repetition);
    expect(await getGrammar({})).toBeUndefined();
    expect(await getGrammar({ parallel_tool_calls: false })).toContain("get_weather");
  });

  it("returns one call under parallel_tool_calls false, even if the cluster ignores the grammar", async () => {
    const output = `\n\n${wrapInvokes("tool_calls", `${INVOKE}\n${INVOKE}`)}`;
    expect((await getResultForOutput("v4", output, { tools })).calls).toEqual([CALL, CALL]);
    expect((await getResultForOutput("v4", output, { tools, parallel_tool_calls: false })).calls).toEqual([CALL]);
  });

  it("sends return_routed_experts only to a cluster launched with --enable-return-routed-experts", async () => {
    expect((await getUpstreamCall("withoutExperts")).body).not.toHaveProperty("return_routed_experts");
    expect((await getUpstreamCall("withExperts")).body).toHaveProperty("return_routed_experts", true);
    expect((await getUpstreamCall("v4")).body).not.toHaveProperty("return_routed_experts");
  });
});

describe("Kimi K3", () => {
  it("thinks by default and starts inside the think channel", async () => {
    const result = await getResultForOutput("k3", "17 + 25 is 42.<|close|>think<|sep|>42");
    expect(clusters.k3.lastCall.prompt).toMatch(/role="assistant"<\|sep\|><\|open\|>think<\|sep\|>$/);
    expect(result).toEqual({ reasoning: "17 + 25 is 42.", content: "42", calls: [], finish: "stop" });
  });

  it.each(["<|end_of_msg|>", "[EOS]"])("leaks no terminal token: %s", async (terminal) => {
    const answer = "<|open|>response<|sep|>42<|close|>response<|sep|><|close|>message<|sep|>";
    for (const ending of ["42", answer]) {
      const result = await getResultForOutput("k3", `Easy.<|close|>think<|sep|>${ending}${terminal}`);
      expect(result).toMatchObject({ reasoning: "Easy.", content: "42" });
    }
  });

  it("forwards images", async () => {
    const content = [
      { type: "image_url", image_url: { url: `data:image/png;base64,${PIXEL_PNG_BASE64}` } },
      { type: "text", text: "What colour?" },
    ];
    const { prompt, body } = await getUpstreamCall("k3", { messages: [{ role: "user", content }] });
    expect(prompt).toContain("<|media_pad|>What colour?");
    expect(body.image_data).toEqual([expect.stringContaining(PIXEL_PNG_BASE64)]);
  });
});

describe("unclosed DeepSeek reasoning", () => {
  it.each([
    ["V3.2's wrapper", wrapInvokes("function_calls")],
    ["V3.2's wrapper after a blank line", `\n\n${wrapInvokes("function_calls")}`],
    ["V4's wrapper", `\n\n${wrapInvokes("tool_calls")}`],
    ["V4.1's wrapper", `\n\n${wrapInvokes("calls").replaceAll("｜DSML｜", "｜DSML｜ ")}`],
    ["a bare invoke", `\n\n${INVOKE}`],
  ])("ends at any DSML marker: %s", async (_, markup) => {
    const result = await getResultForOutput("v32", `I need the weather.${markup}`, { ...THINKING, tools });
    expect(result).toEqual({ reasoning: "I need the weather.", content: "", calls: [CALL], finish: "tool_calls" });
  });

  it("buffers a partial marker, and streams the text before it", async () => {
    const resume = mockPausedStream(clusters.v32, "I need the weather.\n\n<", wrapInvokes("function_calls").slice(1));
    const result = await user.stream({ model: "v32", ...THINKING, tools }, ({ reasoning }) => {
      if (reasoning.startsWith("I need the weather.")) resume();
    });
    expect(result).toMatchObject({ reasoning: "I need the weather.", calls: [CALL] });
  });

  it("emits a buffered marker prefix that turns out to be text", async () => {
    const result = await getResultForOutput("v32", ["Is 1\n\n<", " 2?</think>Yes."], { ...THINKING, tools });
    expect(result).toMatchObject({ reasoning: "Is 1\n\n< 2?", content: "Yes." });
  });
});

describe.each([
  ["wrapped", wrapInvokes("tool_calls")],
  ["bare", INVOKE],
])("text before a %s invoke", (_, markup) => {
  const output = `Is 1 < 2? Let me check.\n\n${markup}`;
  const expected = { reasoning: "", content: "Is 1 < 2? Let me check.", calls: [CALL], finish: "tool_calls" };

  it("is kept when both come in one frame", async () => {
    expect(await getResultForOutput("v4", [output], { tools })).toEqual(expected);
  });

  it("is the same streamed and unstreamed, at every split offset", async () => {
    for (let offset = 1; offset < output.length; offset++) {
      const frames = [output.slice(0, offset), output.slice(offset)];
      expect(await getResultForOutput("v4", frames, { tools }), `split at ${offset}`).toEqual(expected);
    }
  });
});
