import type OpenAI from "openai";
import { CITY_SCHEMA } from "../../support/fixtures.ts";

export const WEATHER_TOOL = { type: "function" as const, name: "get_weather", parameters: CITY_SCHEMA, strict: false };
export const buildWeatherCall = (city: string) => ({ name: "get_weather", arguments: `{"city": "${city}"}` });
export const WEATHER_QUESTION = { role: "user" as const, content: "How is the weather?" };

export const PATCH = '*** Begin Patch\n-"a\\b"\t\n+東京 ❄️\n*** End Patch\n';
export const PATCH_CALL = { name: "apply_patch", arguments: JSON.stringify({ input: PATCH }) };

/** The kinds of tool that Codex sends. */
export const AGENT_TOOLS: OpenAI.Responses.Tool[] = [
  WEATHER_TOOL,
  { type: "web_search" },
  { type: "custom", name: "apply_patch", format: { type: "grammar", syntax: "lark", definition: "start: /.+/s" } },
  {
    type: "namespace",
    name: "maps",
    description: "Places on Earth.",
    tools: [WEATHER_TOOL, { type: "custom", name: "sql" }],
  },
];
