/** DeepSeek's checkpoint encoders take flat messages, and rely on the server's preprocessing, reproduced here. */
import { isThinkingEnabled, type Message, type Request } from "./request.ts";

/** Content with images remains an array of parts, for the one encoder that accepts images. */
export function flattenMessage({ role, content, ...rest }: Message): Message {
  const parts = Array.isArray(content) ? content.map((part) => (part.type === "text" ? part.text : part)) : [content];
  const hasImages = parts.some((part) => part && typeof part === "object");
  return { ...rest, role: role === "developer" ? "system" : role, content: hasImages ? content : parts.join("\n\n") };
}

/** The arguments of `encode_messages`. */
export function buildEncoderOptions(request: Request): object {
  const { tool_choice: choice, response_format: format } = request;
  const messages = request.messages.map(flattenMessage);
  const tools = (choice === "none" ? undefined : request.tools)?.map(
    ({ function: { name, description = "", parameters = {} } }) => ({ function: { name, description, parameters } }),
  );
  const schema = format?.type === "json_schema" ? format.json_schema.schema : format;
  const instructions = { tools, response_format: format?.type === "text" ? undefined : schema };
  const thinking_mode = isThinkingEnabled(request, false) ? "thinking" : "chat";
  if (!tools && !instructions.response_format) return { messages, thinking_mode };
  const systemMessage = messages[0]?.role === "system" ? messages.shift() : { role: "system" };
  return { messages: [{ ...systemMessage, ...instructions }, ...messages], thinking_mode };
}
