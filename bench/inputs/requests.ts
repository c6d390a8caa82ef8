/** Requests that are each large in one dimension. */
import {
  buildAgentTurn,
  buildChatRequest,
  buildQuestionMessages,
  buildTool,
  type RequestFactory,
} from "../requests.ts";
import { TextGenerator } from "../text.ts";

/** Generates at least `bytes` UTF-8 bytes of one kind of text. */
export type SizedTextGenerator = (bytes: number) => string;

/** Each is a proper prefix of a DeepSeek marker. */
const NEAR_MARKERS = [
  "<",
  "</",
  "<｜",
  "<｜DSML",
  "</｜DSM",
  "\n\n<｜DS",
  "</think",
  "<thin",
  "<｜end▁of▁sentence",
  "<｜User",
];
const MARKERS = ["<｜User｜>", "</think>", "<｜DSML｜invoke>", "<｜end▁of▁sentence｜>"];
const FIRST_IDEOGRAPH = 0x4e00;

function createSizedGenerator(generateSegment: (text: TextGenerator) => string): SizedTextGenerator {
  return (bytes) => {
    const text = new TextGenerator(4);
    let output = "";
    for (let size = 0; size < bytes; ) {
      const next = generateSegment(text);
      output += next;
      size += Buffer.byteLength(next);
    }
    return output;
  };
}

export const generateCjk = createSizedGenerator((text) => {
  const codes = Array.from({ length: 4 + text.nextInt(20) }, () => FIRST_IDEOGRAPH + text.nextInt(3000));
  return String.fromCharCode(...codes) + text.pickItem(["，", "、", "。", "。\n"]);
});
export const generateCode = createSizedGenerator((text) => `${text.generateCode(1)}\n`);
export const generateNearMarkers = createSizedGenerator(
  (text) => `${text.pickItem(NEAR_MARKERS)} ${text.generateWord()} `,
);
export const generateLiteralMarkers = createSizedGenerator(
  (text) => `${text.generateProse(20)} ${text.pickItem(MARKERS)} `,
);

export function createTextRequestFactory(content: string): RequestFactory {
  return () => buildChatRequest({ messages: [...buildQuestionMessages(), { role: "user", content }] });
}

/** Every request has the same tools, unless `fresh` is set: then each has new tools, which miss every cache. */
export function createToolsRequestFactory(count: number, { strict = false, fresh = false }): RequestFactory {
  const text = new TextGenerator(5);
  const buildTools = (): object[] =>
    Array.from({ length: count }, (_, index) => buildTool(text, index, strict || undefined));
  const tools = buildTools();
  return () => buildChatRequest({ tools: fresh ? buildTools() : tools, messages: buildQuestionMessages() });
}

/** Each turn is a tool call and its result, a few lines long. */
export function createTurnsRequestFactory(count: number): RequestFactory {
  const text = new TextGenerator(6);
  return createHistoryRequestFactory(Array.from({ length: count }, () => buildAgentTurn(text, 0.05)).flat());
}

export function createArgumentRequestFactory(content: string): RequestFactory {
  const call = { name: "tool_0", arguments: JSON.stringify({ path: "big.ts", content }) };
  return createHistoryRequestFactory([
    { role: "assistant", content: "Writing it.", tool_calls: [{ id: "call_0", type: "function", function: call }] },
    { role: "tool", tool_call_id: "call_0", content: "Updated big.ts." },
  ]);
}

function createHistoryRequestFactory(history: object[]): RequestFactory {
  const tools = [buildTool(new TextGenerator(1), 0)];
  return () => buildChatRequest({ tools, messages: [...buildQuestionMessages(), ...history] });
}
