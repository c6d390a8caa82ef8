import { tryParseJson } from "./json/parse.ts";
import { isJsonObject } from "./json/value.ts";

/**
 * Extracts a custom tool's input from the arguments of the one-parameter function that represents it. The string may be
 * truncated or have another key. Arguments of any other shape are returned unchanged.
 */
export function parseCustomInput(text: string): string {
  const parsed = tryParseJson(text) ?? tryParseJson(`${text}"}`) ?? tryParseJson(`${text}}`);
  if (!isJsonObject(parsed)) return text;
  const values = Object.values(parsed);
  const input = values.length > 1 ? parsed.input : (values[0] ?? "");
  return typeof input === "string" ? input : text;
}
