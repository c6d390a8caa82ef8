/** Chat Completions request bodies. Each is unique, so that no gateway can serve one from a cache. */
import type { JsonObject } from "../src/core/json/value.ts";
import { TextGenerator } from "./text.ts";

export const FAMILY = "deepseek-v4";
export const MODEL = "bench";
export const CONTEXT_LENGTH = 10_000_000;

export type RequestFactory = () => Buffer;

interface FunctionTool {
  type: "function";
  function: { name: string; description: string; parameters: JsonObject; strict?: boolean };
}

const AGENT_TOOL_COUNT = 40;
let sequenceNumber = 0;

export function buildChatRequest(fields: object): Buffer {
  return Buffer.from(JSON.stringify({ model: MODEL, max_tokens: 256, ...fields }));
}

export function buildSmallRequest(): Buffer {
  return buildChatRequest({ messages: buildQuestionMessages() });
}

/** With `withTools` the request declares a tool, so the gateway must scan the output for tool calls. */
export function createStreamRequestFactory(outputTokens: number, withTools: boolean): RequestFactory {
  const tools = withTools ? [buildTool(new TextGenerator(1), 0)] : undefined;
  const settings = { max_tokens: outputTokens + 256, stream: true, stream_options: { include_usage: true } };
  return () => buildChatRequest({ messages: buildQuestionMessages(), tools, ...settings });
}

/**
 * A coding agent's requests of about `bytes`: constant instructions and tools, and a history that advances one turn per
 * request.
 */
export function createAgentRequestFactory(bytes: number, withTools = true): RequestFactory {
  const text = new TextGenerator(2);
  const tools = Array.from({ length: withTools ? AGENT_TOOL_COUNT : 0 }, (_, index) => buildTool(text, index));
  const system = JSON.stringify({ role: "system", content: text.generateProse(1500) });
  const head = Buffer.from(
    `{"model":"${MODEL}","max_tokens":8192,"tools":${JSON.stringify(tools)},"messages":[${system}`,
  );
  const history: Buffer[] = [];

  return () => {
    history.shift();
    let size = history.reduce((sum, turn) => sum + turn.length, head.length);
    while (size < bytes) {
      const turn = encodeArrayElements(withTools ? buildAgentTurn(text) : buildPlainTurn(text));
      history.push(turn);
      size += turn.length;
    }
    const task = encodeArrayElements([
      { role: "user", content: `Task ${++sequenceNumber}: ${text.generateProse(40)}` },
    ]);
    return Buffer.concat([head, task, ...history, Buffer.from("]}")]);
  };
}

function encodeArrayElements(messages: object[]): Buffer {
  return Buffer.from(`,${JSON.stringify(messages).slice(1, -1)}`);
}

export function buildQuestionMessages(): object[] {
  return [
    { role: "system", content: "You are a concise assistant." },
    { role: "user", content: `Question ${++sequenceNumber}: why does a gateway gather its writes?` },
  ];
}

export function buildTool(text: TextGenerator, index: number, strict?: boolean): FunctionTool {
  const properties = {
    path: { type: "string", description: text.generateProse(14) },
    content: { type: "string", description: text.generateProse(20) },
    limit: { type: "integer", minimum: 1, maximum: 2000, description: text.generateProse(10) },
    mode: { type: "string", enum: ["read", "replace", "append"] },
    globs: { type: "array", items: { type: "string" } },
  };
  const parameters = { type: "object", properties, required: ["path"], additionalProperties: false };
  return {
    type: "function",
    function: { name: `tool_${index}`, description: text.generateProse(70), parameters, strict },
  };
}

function buildPlainTurn(text: TextGenerator): object[] {
  return [
    { role: "assistant", content: text.generateProse(25) },
    { role: "user", content: text.generateCode(20 + text.nextInt(140)) },
  ];
}

/**
 * One tool call and its result. A third of the calls write code and the rest read it. `codeScale` multiplies the line
 * count.
 */
export function buildAgentTurn(text: TextGenerator, codeScale = 1): object[] {
  const generateCode = (lines: number): string => text.generateCode(Math.ceil(lines * codeScale));
  const id = `call_${++sequenceNumber}`;
  const path = `src/${text.generateWord()}/${text.generateWord()}.tsx`;
  const isWrite = text.nextInt(3) === 0;
  const args = isWrite ? { path, mode: "replace", content: generateCode(30) } : { path, limit: 200 };
  const call = { name: `tool_${text.nextInt(AGENT_TOOL_COUNT)}`, arguments: JSON.stringify(args) };
  return [
    { role: "assistant", content: text.generateProse(25), tool_calls: [{ id, type: "function", function: call }] },
    { role: "tool", tool_call_id: id, content: isWrite ? `Updated ${path}.` : generateCode(20 + text.nextInt(140)) },
  ];
}
