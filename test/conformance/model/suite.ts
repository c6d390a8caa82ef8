/**
 * A real model under Sluice's grammars, through the gateway and SGLang. The model was not trained on these families'
 * markup, so well-formed output is due to the grammar: without one, it emits no tool call.
 */
import assert from "node:assert/strict";
import * as z from "zod";
import type { Client } from "../../support/client.ts";
import { runCases } from "../run-cases.ts";
import type { Suite } from "../suite.ts";
import { FAMILIES, withGateway } from "../wire/gateway.ts";
import { SGLANG_VERSION, startSglang } from "../wire/sglang.ts";

const city = z.strictObject({ city: z.string().max(20), country: z.enum(["France", "Peru"]), capital: z.boolean() });
const forecast = z.strictObject({ city: z.enum(["Paris", "Lima"]), days: z.int().min(1).max(7) });
const tools = [
  { type: "function", function: { name: "forecast", strict: true, parameters: z.toJSONSchema(forecast) } },
];

/** `max_tokens` allows for markers that the model emits one character at a time. */
function buildRequest(model: string, content: string): object {
  const messages = [{ role: "user", content }];
  return { model, messages, thinking: { type: "disabled" }, temperature: 0, max_tokens: 256 };
}

async function checkJsonAnswer(client: Client, model: string): Promise<void> {
  const response_format = { type: "json_schema", json_schema: { name: "city", schema: z.toJSONSchema(city) } };
  const { content, finish } = await client.chat({ ...buildRequest(model, "Describe Paris."), response_format });
  assert.equal(finish, "stop", content);
  city.parse(JSON.parse(content));
}

async function checkForcedCall(client: Client, model: string): Promise<void> {
  const forced = {
    tools,
    tool_choice: { type: "function", function: { name: "forecast" } },
    parallel_tool_calls: false,
  };
  const response = await client.stream({ ...buildRequest(model, "Forecast 3 days for Paris."), ...forced });
  assert.deepEqual(
    response.calls.map(({ name }) => name),
    ["forecast"],
    JSON.stringify(response),
  );
  assert.notEqual(response.finish, "length");
  forecast.parse(JSON.parse(response.calls[0]?.arguments ?? ""));
}

async function checkNoCall(client: Client, model: string): Promise<void> {
  const nonStrictTools = tools.map((tool) => ({ ...tool, function: { ...tool.function, strict: false } }));
  const response = await client.chat({
    ...buildRequest(model, "Forecast 3 days for Paris."),
    tools: nonStrictTools,
    max_tokens: 24,
  });
  assert.ok(response.content !== "" && response.calls.length === 0, JSON.stringify(response));
}

export const suite: Suite = {
  async run() {
    const reference = `SmolLM2-135M-Instruct, sglang ${SGLANG_VERSION}`;
    const models = Object.fromEntries(FAMILIES.map((family) => [family, family]));
    const sglang = await startSglang({ weights: "real" });
    return withGateway({ url: sglang.url, transport: "generate" }, async (client) => [
      await runCases({ check: "schema-valid JSON", reference }, models, (model) => checkJsonAnswer(client, model)),
      await runCases({ check: "a valid forced call", reference }, models, (model) => checkForcedCall(client, model)),
      await runCases({ check: "control: no call without a grammar", reference }, { v4: "deepseek-v4" }, (model) =>
        checkNoCall(client, model),
      ),
    ]).finally(sglang.close);
  },
};
