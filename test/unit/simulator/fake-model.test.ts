import { describe, expect, test } from "vitest";
import * as z from "zod";
import type { Message, Tool } from "../../../src/core/conversation.ts";
import type { JsonObject } from "../../../src/core/json/value.ts";
import type { AssistantOutput, PromptRequest } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { attachTemplate } from "../../../src/simulator/mock-template/template.ts";
import { generateSchemaExample } from "../../../src/simulator/schema-example.ts";
import { buildUserMessage, renderPromptText } from "../../support/families/requests.ts";
import { readJsonBody, startTestSimulator } from "../../support/simulator/harness.ts";

const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = ["get_time", "get_weather"].map(
  (name): Tool => ({
    name,
    parameters,
    strict: false,
    declaration: { type: "function", function: { name, parameters } },
  }),
);
const toolRound: Message[] = [
  buildUserMessage("Weather?"),
  {
    role: "assistant",
    reasoning: "",
    parts: [],
    calls: [{ id: "1", name: "get_weather", arguments: '{"city":"Oslo"}' }],
  },
  { role: "tool", callId: "1", parts: [{ type: "text", text: "4 °C" }] },
];
const answer: Message = { role: "assistant", reasoning: "", parts: [{ type: "text", text: "Cold." }], calls: [] };

const NOTICE = "This reply is simulated: no model is running.";
const buildCallOutput = (name: string) => ({ calls: [{ name, arguments: '{"city":"simulated"}' }] });

const CASES: [string, Partial<PromptRequest>, Partial<AssistantOutput>][] = [
  ["says that it is simulated", {}, { content: `${NOTICE} You said: Hi` }],
  ["calls the first tool", { tools }, buildCallOutput("get_time")],
  [
    "calls a tool that the user names",
    { tools, messages: [buildUserMessage("Use get_weather")] },
    buildCallOutput("get_weather"),
  ],
  ["answers after a result", { tools, messages: toolRound }, { content: `${NOTICE} The tool returned: 4 °C` }],
  [
    "calls again for a new question",
    { tools, messages: [...toolRound, answer, buildUserMessage("And now?")] },
    buildCallOutput("get_time"),
  ],
  ["follows a schema", { format: { type: "json_schema", schema: parameters } }, { content: '{"city":"simulated"}' }],
  ["writes a JSON object", { format: { type: "json_object" } }, { content: '{"simulated":true}' }],
];

describe.each([...FAMILIES])("the fake %s", (name, family) => {
  const cases = CASES.filter(([, { tools }]) => !tools || family.supportsTools);
  // If the prompt is the same with thinking on and off, the fake model always reasons.
  const hasThinkingSwitch = renderPromptText(name, { thinking: true }) !== renderPromptText(name, { thinking: false });

  describe.each([true, false])("with thinking %s", (thinking) => {
    const expectsReasoning = thinking || !hasThinkingSwitch;
    test.concurrent.for(cases)("%s", async ([, overrides, expectedOutput], { onTestFinished }) => {
      const { post } = await startTestSimulator({ family: name }, onTestFinished);
      const { segments } = family.renderPrompt(
        attachTemplate(family, {
          messages: [buildUserMessage("Hi")],
          tools: [],
          toolChoice: { mode: "auto" },
          parallelCalls: true,
          effort: family.efforts.defaultLevel,
          launchEfforts: false,
          thinking,
          ...overrides,
        }),
      );
      const sampling_params = { skip_special_tokens: false, max_new_tokens: 1000 };
      const { text } = await readJsonBody(post("/generate", { text: segments.join(""), sampling_params }));

      const reasoning = /This reasoning is simulated\. [^.]+\./.exec(text)?.[0] ?? "";
      expect(reasoning !== "").toBe(expectsReasoning);
      expect(text).toBe(
        family.renderAssistantOutput({ reasoning, content: "", calls: [], ...expectedOutput }, expectsReasoning),
      );
    });
  });
});

test("a generated example satisfies its schema, even a recursive one", () => {
  const tree = z.object({
    id: z.uuid(),
    unit: z.enum(["c", "f"]),
    size: z.int().gt(10).max(20),
    code: z.string().length(3),
    pair: z.array(z.boolean()).min(2),
    get children() {
      return z.array(tree);
    },
    get next() {
      return tree.nullable();
    },
  });
  expect(tree.safeParse(generateSchemaExample(z.toJSONSchema(tree) as JsonObject)).error).toBeUndefined();
});

test.each<[string, z.ZodType]>([
  ["a pattern", z.string().regex(/^[A-Z]{2}-\d{4}(x|y)?$/)],
  ["a pattern and a length", z.string().regex(/^\d+$/).min(5)],
  ["formats", z.tuple([z.ipv4(), z.ipv6(), z.iso.duration(), z.email()])],
  ["multipleOf", z.int().min(7).multipleOf(5)],
  ["a fraction", z.number().gt(0).lt(1)],
])("a generated example satisfies %s", (_, schema) => {
  expect(schema.safeParse(generateSchemaExample(z.toJSONSchema(schema) as JsonObject)).error).toBeUndefined();
});

test.each<JsonObject>([{ type: "string" }, { type: "integer" }, { enum: ["a", "b", "c"] }])(
  "a generated example has unique items of %j",
  (items) => {
    expect(
      new Set(generateSchemaExample({ type: "array", items, minItems: 3, uniqueItems: true }) as unknown[]).size,
    ).toBe(3);
  },
);
