import type Anthropic from "@anthropic-ai/sdk";

export const WEATHER_QUESTION = { role: "user", content: "Weather in Oslo?" } as const;
export const WEATHER_SCHEMA = { type: "object", properties: { city: { type: "string" } } } as const;
export const WEATHER_TOOL = { name: "get_weather", description: "Looks it up.", input_schema: WEATHER_SCHEMA };
export const WEATHER_TOOL_CALL = { name: "get_weather", arguments: '{"city": "Oslo"}' };

/** `overrides` is untyped, since tests also send what the SDK's types lack or forbid. */
export function buildMessagesRequest(model: string, overrides: object = {}): Anthropic.MessageCreateParamsNonStreaming {
  return { model, max_tokens: 4000, messages: [WEATHER_QUESTION], ...overrides };
}

export function buildToolResults({ content }: Anthropic.Message, toolOutput: unknown = "Rain.") {
  const calls = content.filter((block) => block.type === "tool_use");
  return {
    role: "user",
    content: calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: toolOutput })),
  };
}

export async function getRejection(pending: Promise<unknown>) {
  const error = await pending.then(
    () => Promise.reject(new Error("Expected the request to be rejected, but it succeeded.")),
    (thrown) => thrown,
  );
  if (error.error?.type !== "error") throw error;
  return { status: error.status, ...error.error.error };
}
