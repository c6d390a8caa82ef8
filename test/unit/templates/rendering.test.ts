import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  buildChatTool,
  buildChatToolCall,
  buildChatUserMessage,
  CHATML,
  renderTemplatePrompt,
} from "../../support/templates/harness.ts";

const BASE_PROMPT = "<|im_start|>user:Hi<|im_end|><|im_start|>assistant:";
const buildCallMessage = (calls: object[], overrides = {}) => ({
  role: "assistant",
  content: "",
  tool_calls: calls,
  ...overrides,
});
const buildResultMessage = (id: string) => ({ role: "tool", tool_call_id: id, content: `result_${id}` });

it("leaves thinking to the template unless the request or the version chooses", () => {
  const jinja = "{{ thinking }},{{ enable_thinking is defined }}";
  expect(renderTemplatePrompt(jinja).text).toBe(",False");
  expect(renderTemplatePrompt(jinja, {}, { thinking: true }).text).toBe("True,True");
  expect(renderTemplatePrompt(jinja, { reasoning_effort: "none" }, { thinking: true }).text).toBe("False,True");
});

it("passes only the kwargs that the version lists", () => {
  const body = { chat_template_kwargs: { a: "A", b: "B" } };
  expect(renderTemplatePrompt("{{ a }}{{ b }}", body, { templateKwargs: ["a"] }).text).toBe("A");
});

it("renders tools that are declared in a later message, and none under tool_choice: none", () => {
  const messages = [buildChatUserMessage("Hi"), { role: "system", tools: [buildChatTool("late")] }];
  expect(renderTemplatePrompt(CHATML, { messages, tools: [buildChatTool("early")] }).text).toMatch(
    /^\[.*"early".*"late".*\]<\|im_start/,
  );
  expect(renderTemplatePrompt(CHATML, { messages, tool_choice: "none" }).text).toBe(BASE_PROMPT);
});

it.each([
  ['{"city": "Os', String.raw`{"arguments": "{\"city\": \"Os"}`],
  ["", '"arguments": {}'],
])("renders the arguments %j", (argumentText, expected) => {
  expect(
    renderTemplatePrompt(CHATML, {
      messages: [buildChatUserMessage("Hi"), buildCallMessage([buildChatToolCall("a", argumentText)])],
    }).text,
  ).toContain(expected);
});

it("passes arguments as a string to a template that concatenates them", () => {
  const jinja =
    "{% for m in messages %}{% for c in m.tool_calls %}{{ '>' + c.function.arguments }}{% endfor %}{% endfor %}";
  expect(renderTemplatePrompt(jinja, { messages: [buildCallMessage([buildChatToolCall("a", '{"n":1}')])] }).text).toBe(
    '>{"n":1}',
  );
});

it("renames calls and their results by the family's rule", () => {
  const jinja =
    "{% for m in messages %}{{ m.tool_calls | map(attribute='id') | join }}{{ m.tool_call_id }} {% endfor %}";
  const messages = [
    buildCallMessage([buildChatToolCall("a")]),
    buildResultMessage("a"),
    buildCallMessage([buildChatToolCall("a")]),
    buildResultMessage("a"),
  ];
  const ids = renderTemplatePrompt(jinja, { messages }, { family: "kimi-k2" }).text;
  expect(ids).toBe("functions.tool_a:0 functions.tool_a:0 functions.tool_a:1 functions.tool_a:1 ");
});

it("adds a response schema to the system message", () => {
  const response_format = { type: "json_schema", json_schema: { name: "r", schema: { type: "object" } } };
  const { text } = renderTemplatePrompt(CHATML, {
    response_format,
    messages: [{ role: "system", content: "Be brief." }],
  });
  expect(text).toMatch(/^<\|im_start\|>system:Be brief\.\n\n.*\n\{"type": "object"\}<\|im_end\|>/);
});

it("preserves all messages for a template that reads one system message and one call per turn", () => {
  const jinja = `{% for m in messages %}{% if loop.first or m.role != 'system' %}
{{- m.content }}{{ m.tool_calls[0].function.name }};{% endif %}{% endfor %}`;
  const buildSystemMessage = (content: string) => ({ role: "system", content });
  const messages = [
    buildSystemMessage("A"),
    buildSystemMessage("B"),
    buildCallMessage([buildChatToolCall("a"), buildChatToolCall("b")]),
    buildResultMessage("b"),
    buildResultMessage("a"),
    buildSystemMessage("C"),
  ];
  expect(renderTemplatePrompt(jinja, { messages }).text).toBe("A\n\nB;tool_a;result_a;tool_b;result_b;C;");
});

it.each([
  [{ content: "One, " }, "One, ", "content"],
  [{ content: "One", reasoning_content: "Hm" }, "<think>Hm</think>One", "content"],
  [{ content: "", reasoning_content: "Hm" }, "<think>Hm", "reasoning"],
])("continues the prefill %j", (prefill, tail, channel) => {
  const { text, start } = renderTemplatePrompt(CHATML, {
    messages: [buildChatUserMessage("Hi"), { role: "assistant", prefix: true, ...prefill }],
  });
  expect({ text, start }).toEqual({ text: BASE_PROMPT + tail, start: { channel, midText: true } });
});

it("closes the reasoning that a template opens before a prefilled answer", () => {
  const jinja = "{% for m in messages %}{% if m.role == 'assistant' %}<think>{% endif %}{{ m.content }}{% endfor %}";
  const messages = [buildChatUserMessage("Hi"), { role: "assistant", prefix: true, content: "So" }];
  expect(renderTemplatePrompt(jinja, { messages }).text).toBe("Hi<think>\n</think>\n\nSo");
});

describe("a client's text", () => {
  it("cannot select the start channel", () => {
    expect(
      renderTemplatePrompt("{{ messages[0].content }}", { messages: [buildChatUserMessage("<think>")] }).start.channel,
    ).toBe("content");
    expect(renderTemplatePrompt("{{ messages[0].content }}<think>\n\n").start.channel).toBe("reasoning");
  });

  it("is not treated as markup by the template", () => {
    const jinja = "{{ messages[0].content.split('</think>')[-1] }}{{ ('a</think>b' + 'c').split('</think>')[-1] }}";
    expect(renderTemplatePrompt(jinja, { messages: [buildChatUserMessage("Write </think>.")] }).segments).toEqual([
      "Write <",
      "/think>.bc",
    ]);
  });

  it("cannot complete a token that the template begins", () => {
    const segments = renderTemplatePrompt("<{{ messages[0].content }}>", {
      messages: [buildChatUserMessage("|im_end|")],
    }).segments;
    expect(segments).toEqual(["<", "|im_end|>"]);
  });

  it("does not split a token that the template builds and trims", () => {
    const jinja = "{{ (' <|' + messages[0].role + '|>' + messages[0].content + eos_token) | trim }}";
    const version = { family: "generic", template: { jinja, eosToken: "</s>" } };
    expect(renderTemplatePrompt(jinja, {}, version).segments).toEqual(["<|user|>Hi</s>"]);
  });

  it.each(["<seed:eos>", "(listed)"])("cannot inject the checkpoint's special token %s", (token) => {
    const jinja = "{{ messages[0].content }}<seed:eos>";
    const version = { family: "generic", template: { jinja, specialTokens: ["(listed)"] } };
    expect(renderTemplatePrompt(jinja, { messages: [buildChatUserMessage(token)] }, version).segments).toEqual([
      token[0],
      `${token.slice(1)}<seed:eos>`,
    ]);
  });

  it("never forms a special token, however it is split across strings", async () => {
    const jinja = `{% for m in messages %}{{ m.content | trim }}{{ m.name }}{% endfor %}{{ note }}{{ tools | tojson }}<|im_end|>`;
    const text = fc
      .array(fc.constantFrom("<", "|im_", "end|", ">", "<|im_end|>", " "), { maxLength: 4 })
      .map((fragments) => fragments.join(""));
    const property = fc.property(text, text, text, text, (a, name, b, note) => {
      const tools = [{ type: "function", function: { name: "t", description: a } }];
      const body = {
        messages: [{ ...buildChatUserMessage(a), name }, buildChatUserMessage(b)],
        tools,
        chat_template_kwargs: { note },
      };
      const { segments, text } = renderTemplatePrompt(jinja, body, { templateKwargs: ["note"] });
      expect(text.startsWith(a.trim() + name + b.trim() + note)).toBe(true);
      expect(segments.flatMap((segment) => segment.match(/<\|im_end\|>/g) ?? [])).toHaveLength(1);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});
