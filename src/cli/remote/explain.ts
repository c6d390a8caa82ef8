import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { ExplainRequest, Explanation } from "../../admin/explain.ts";
import { GatewayError, SetupError } from "../../core/errors.ts";
import { parseJson } from "../../core/json/parse.ts";
import type { Json, JsonObject } from "../../core/json/value.ts";
import { writeJson } from "../../core/json/write.ts";
import { CommandError } from "../errors.ts";
import { printResult } from "../terminal/output.ts";
import { formatKeyValues } from "../terminal/table.ts";
import { colors, escapeMultilineText } from "../terminal/text.ts";
import { AdminClient } from "./client.ts";
import type { AdminOptions } from "./command.ts";

export interface ExplainOptions extends AdminOptions {
  api: ExplainRequest["api"];
  model?: string;
  tenant?: string;
  modelVersion?: string;
  header?: Record<string, string>;
  config?: string;
}

const REQUEST_BUILDERS: Record<ExplainRequest["api"], (text: string) => JsonObject> = {
  chat: (content) => ({ messages: [{ role: "user", content }] }),
  messages: (content) => ({ messages: [{ role: "user", content }], max_tokens: 8192 }),
  responses: (input) => ({ input }),
  completions: (prompt) => ({ prompt }),
};

export async function runExplain(input: string | undefined, options: ExplainOptions): Promise<void> {
  const { api, model, tenant, modelVersion: version, header: headers = {}, config, url } = options;
  const request = model
    ? { model, ...REQUEST_BUILDERS[api](input ?? (await readText("-"))) }
    : await readRequest(input);
  const explainRequest = { api, headers, request, ...(tenant && { tenant }), ...(version && { version }) };
  const explanation = config
    ? await explainFromFile(config, explainRequest)
    : await explainOnGateway(url, explainRequest);
  printResult(options, explanation, (escaped) => formatExplanation(escaped, escapeMultilineText(explanation.prompt)));
}

async function readText(file: string): Promise<string> {
  if (file === "-" && process.stdin.isTTY) {
    throw new CommandError('Pass a request file, pipe a request to stdin, or use --model NAME "text".');
  }
  const bytes = await (file === "-" ? buffer(process.stdin) : readFile(file)).catch((error: Error) => {
    throw new CommandError(`Cannot read the request: ${error.message}\nTo explain plain text, add --model NAME.`);
  });
  return new TextDecoder().decode(bytes);
}

/** Preserves key order and number literals, because both appear in the rendered prompt. */
async function readRequest(file = "-"): Promise<Json> {
  const text = await readText(file);
  try {
    return parseJson(text);
  } catch (error) {
    throw new CommandError(`${file === "-" ? "The input" : file} is not valid JSON: ${(error as Error).message}`);
  }
}

async function explainOnGateway(url: string, explainRequest: Json): Promise<Explanation> {
  const admin = new AdminClient(url);
  return admin.readJson(await admin.sendRaw("POST", "/explain", writeJson(explainRequest)));
}

async function explainFromFile(file: string, explainRequest: Json): Promise<Explanation> {
  const [{ readConfigFile }, { configSchema }, { explainOffline }] = await Promise.all([
    import("../config/config-file.ts"),
    import("../../config/schema.ts"),
    import("../../admin/explain.ts"),
  ]);
  const config = configSchema.parse(await readConfigFile(file));
  try {
    return explainOffline(config, explainRequest);
  } catch (error) {
    throw error instanceof GatewayError || error instanceof SetupError ? new CommandError(error.message) : error;
  }
}

function formatExplanation(explanation: Explanation, prompt: string): string {
  const { model, version, family, rollout, clusters, thinking, effort, sampling, pieces, grammar } = explanation;
  const settings = Object.entries(sampling).filter(([, value]) => value !== undefined && String(value) !== "");
  const route = formatKeyValues({
    model,
    version: `${version} (${family})`,
    rollout: rollout && `${rollout.kind} ${rollout.version} at ${rollout.percent}%`,
    clusters: clusters.map(({ id, region, transport }) => `${id} (${region}, ${transport})`).join(" → ") || "none",
    thinking: thinking ? `on${effort ? `, effort ${effort}` : ""}` : "off",
    sampling: settings.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(" "),
    pieces: pieces > 1 ? `${pieces}, so that special-token literals in the request stay text` : undefined,
  });
  const sections = { Route: route, Prompt: prompt, Grammar: grammar ? JSON.stringify(grammar, null, 2) : "none" };
  return Object.entries(sections)
    .map(([title, body]) => `${colors.bold(colors.cyan(title))}\n${body}`)
    .join("\n\n");
}
