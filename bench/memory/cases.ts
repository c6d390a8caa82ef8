import { TextGenerator } from "../text.ts";
import type { UpstreamOptions } from "./upstream.ts";

export interface MemoryCase extends Partial<UpstreamOptions> {
  id: string;
  /** Builds the request body, at the fraction `scale` of the case's full size. */
  buildBody(scale: number): object;
  family?: string;
  transport?: "chat";
  rollout?: "canary" | "shadow";
  /** The number of concurrent requests. */
  requestCount?: number;
  /** The expected status of a request that exceeds a limit. */
  rejectionStatus?: number;
}

/** Just under the default `maxBodyBytes`. */
const MAX_BODY_BYTES = 20 * 1024 * 1024 - 4096;
const PROMPT_BYTES = 100_000;
/** Each empty array counts as 2 JSON values, and a body of up to 2 MiB may have 90,000. */
const ARRAY_COUNT = 44_000;
/** The message limit scales with the body's length in characters, which allows about 44,000 CJK messages in 20 MiB. */
const CJK_TURN_COUNT = 40_000;

const source = new TextGenerator(1);
const ASCII = source.generateProse(2000).replace(/[^ -~]/g, "");
const CJK = "配置文件在每个区域读取之前都会经过检查，然后才写入缓存。";

const repeatToLength = (unit: string, length: number): string => "".padEnd(length, unit);
const generateAscii = (bytes: number): string => repeatToLength(ASCII, bytes);
/** One character above Latin-1 makes V8 store the whole string with two bytes per character. */
const generateWide = (bytes: number): string => `→${generateAscii(bytes - 3)}`;
const generateCjk = (bytes: number): string => repeatToLength(CJK, bytes / 3);
const buildArray = <Item>(count: number, buildItem: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => buildItem(index));
const buildUserBody = (content: unknown): object => ({ messages: [{ role: "user", content }] });
const buildTool = (name: string, parameters: object): object => ({ type: "function", function: { name, parameters } });

function createTextBodyBuilder(
  generateText: (bytes: number) => string,
  bytes = MAX_BODY_BYTES,
): MemoryCase["buildBody"] {
  return (scale) => buildUserBody(generateText(bytes * scale));
}

function createTurnsBodyBuilder(count: number, generateText: (bytes: number) => string): MemoryCase["buildBody"] {
  const buildTurn = (index: number): object => ({
    role: index % 2 ? "user" : "assistant",
    content: generateText(Math.floor(MAX_BODY_BYTES / count) - 34),
  });
  return (scale) => ({ messages: buildArray(count * scale, buildTurn) });
}

function createArraysBodyBuilder(count: number): MemoryCase["buildBody"] {
  return (scale) => ({
    ...buildUserBody("Hi"),
    tools: [buildTool("f", { examples: buildArray(count * scale, () => []) })],
  });
}

function createArgumentsBodyBuilder(count: number): MemoryCase["buildBody"] {
  return (scale) => {
    const call = { name: "f", arguments: JSON.stringify({ rows: buildArray(count * scale, () => []) }) };
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", tool_calls: [{ id: "a", type: "function", function: call }] },
      { role: "tool", tool_call_id: "a", content: "Done" },
    ];
    return { messages };
  };
}

function createImagesBodyBuilder(count: number): MemoryCase["buildBody"] {
  const buildImage = (bytes: number): object => ({
    type: "image_url",
    image_url: { url: `data:image/png;base64,${repeatToLength("iVBORw0K", bytes - 100)}` },
  });
  return (scale) =>
    buildUserBody([
      { type: "text", text: "→" },
      ...buildArray(count, () => buildImage((MAX_BODY_BYTES * scale) / count)),
    ]);
}

/** A fifth of the prompt is 20 tools. */
function buildAgentBody(scale: number): object {
  const buildProperty = (index: number): [string, object] => [
    `p${index}`,
    { type: "string", description: source.generateProse(12) },
  ];
  // A double cannot represent this literal exactly, so the gateway must retain its source text.
  const buildSchema = (): object => ({
    type: "object",
    maxProperties: JSON.rawJSON("9223372036854775807"),
    properties: Object.fromEntries(buildArray(8, buildProperty)),
  });
  return {
    ...buildUserBody(generateWide(PROMPT_BYTES * 0.8 * scale)),
    tools: buildArray(20 * scale, (index) => buildTool(`tool_${index}`, buildSchema())),
    stream: true,
  };
}

const TEMPLATE = { family: "qwen3" };
const STREAMS = { requestCount: 500, tokens: 128, pause: "stream" } as const;

export const CASES: MemoryCase[] = [
  { id: "ascii", buildBody: createTextBodyBuilder(generateAscii) },
  { id: "wide", buildBody: createTextBodyBuilder(generateWide) },
  { id: "cjk", buildBody: createTextBodyBuilder(generateCjk) },
  { id: "ascii-template", buildBody: createTextBodyBuilder(generateAscii), ...TEMPLATE },
  { id: "wide-template", buildBody: createTextBodyBuilder(generateWide), ...TEMPLATE },
  { id: "cjk-template", buildBody: createTextBodyBuilder(generateCjk), ...TEMPLATE },
  { id: "wide-chat", buildBody: createTextBodyBuilder(generateWide), transport: "chat", rejectionStatus: 413 },
  { id: "wide-chat-11mb", buildBody: createTextBodyBuilder(generateWide, 11_000_000), transport: "chat" },
  { id: "wide-canary", buildBody: createTextBodyBuilder(generateWide), rollout: "canary" },
  { id: "wide-shadow", buildBody: createTextBodyBuilder(generateWide), rollout: "shadow" },
  {
    id: "wide-choices",
    buildBody: (scale) => ({ ...createTextBodyBuilder(generateWide, MAX_BODY_BYTES / 5)(scale), n: 4 }),
  },
  {
    id: "control-token",
    buildBody: (scale) => buildUserBody(`<｜User｜>${generateAscii(MAX_BODY_BYTES * scale)}`),
    rejectionStatus: 413,
  },
  { id: "control-token-7mb", buildBody: (scale) => buildUserBody(`<｜User｜>${generateAscii(7_000_000 * scale)}`) },
  { id: "turns-wide", buildBody: createTurnsBodyBuilder(80_000, generateWide) },
  { id: "turns-cjk", buildBody: createTurnsBodyBuilder(CJK_TURN_COUNT, generateCjk) },
  { id: "turns-template", buildBody: createTurnsBodyBuilder(80_000, generateWide), ...TEMPLATE },
  { id: "too-many-turns", buildBody: createTurnsBodyBuilder(500_000, generateAscii), rejectionStatus: 413 },
  { id: "empty-arrays", buildBody: createArraysBodyBuilder(ARRAY_COUNT) },
  { id: "empty-arrays-template", buildBody: createArraysBodyBuilder(ARRAY_COUNT), ...TEMPLATE },
  { id: "too-many-arrays", buildBody: createArraysBodyBuilder(6_900_000), rejectionStatus: 413 },
  { id: "too-many-arguments", buildBody: createArgumentsBodyBuilder(6_900_000), rejectionStatus: 413 },
  { id: "image", buildBody: createImagesBodyBuilder(1), family: "kimi-k3" },
  { id: "images", buildBody: createImagesBodyBuilder(20), family: "kimi-k3" },
  { id: "eight-at-once", buildBody: createTextBodyBuilder(generateWide), requestCount: 8, rejectionStatus: 429 },
  { id: "agents", buildBody: (scale) => buildAgentBody(4 * scale), ...STREAMS, requestCount: 400 },
  {
    id: "too-many-agents",
    buildBody: (scale) => buildAgentBody(4 * scale),
    ...STREAMS,
    requestCount: 800,
    rejectionStatus: 429,
  },
  { id: "streams", buildBody: buildAgentBody, ...STREAMS },
  { id: "streams-prefill", buildBody: buildAgentBody, ...STREAMS, pause: "prefill" },
  { id: "streams-canary", buildBody: buildAgentBody, ...STREAMS, rollout: "canary" },
  { id: "streams-canary-prefill", buildBody: buildAgentBody, ...STREAMS, rollout: "canary", pause: "prefill" },
  { id: "long-reply", buildBody: () => ({ ...buildUserBody("Hi"), max_tokens: 2_000_000 }), tokens: 1_000_000 },
];
