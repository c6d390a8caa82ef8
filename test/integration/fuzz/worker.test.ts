// A sample of the same requests, outputs and frames, through the Worker on workerd.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as fc from "fast-check";
import { afterAll, expect, it } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { families, models } from "../../support/families.ts";
import { buildStreamArbitrary, FUZZ_TRANSPORTS } from "../../support/fuzz/frames.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";
import { buildOutputArbitrary } from "../../support/fuzz/outputs.ts";
import { type ApiName, buildRequestArbitrary } from "../../support/fuzz/requests.ts";
import { useStack } from "../../support/stack.ts";

const PATHS: Record<ApiName, string> = { chat: "/chat/completions", responses: "/responses", messages: "/messages" };

let frames: string[] = [];
const malformedUpstream = createServer((request, response) => {
  if (request.resume().method === "GET") return void response.end("{}");
  response.setHeader("content-type", "text/event-stream").end(frames.map((data) => `data: ${data}\n\n`).join(""));
});
await once(malformedUpstream.listen(0, "127.0.0.1"), "listening");
afterAll(() => void malformedUpstream.close());

const url = `http://127.0.0.1:${(malformedUpstream.address() as AddressInfo).port}`;
const malformedModels = FUZZ_TRANSPORTS.map((transport) => {
  const cluster = { url, transport, model: "m", frames: "incremental", sharedCache: true };
  return [transport, { family: "deepseek-v4", cluster, price: { input: 1, output: 1 } }];
});
const stack = await useStack({ models: { ...models, ...Object.fromEntries(malformedModels) } });

async function expectValidResponse(path: string, body: string, statuses: number[]) {
  const headers = { authorization: `Bearer ${stack.user.apiKey}` };
  const signal = AbortSignal.timeout(30_000);
  const response = await fetch(stack.user.baseURL + path, { method: "POST", headers, body, signal });
  const text = await response.text();
  // Generated output seldom fits a strict schema, and is then rejected as invalid.
  const isInvalidOutput = response.status === 502 && text.includes("The model's ");
  if (!isInvalidOutput) expect(statuses, text).toContain(response.status);
  const isStream = response.headers.get("content-type")?.includes("event-stream");
  for (const json of isStream ? (text.match(/(?<=^data: )\{[^\n]*/gm) ?? [""]) : [text]) JSON.parse(json);
  expect(stack.log.splice(0).filter((line) => !/^\{"event":"request"(?!.*"error":"internal")/.test(line))).toEqual([]);
}

for (const [api, path] of Object.entries(PATHS)) {
  const caseArbitraries = [...FAMILIES].map(([name, family]) =>
    fc.tuple(buildRequestArbitrary(api as ApiName, fc.constant(name)), buildOutputArbitrary(family)),
  );
  defineFuzzTest(
    `${api} returns a well-formed response for any request and model output`,
    50,
    fc.oneof(...caseArbitraries),
    async ([body, output]) => {
      // A real cluster cannot emit a lone surrogate.
      for (const name of families) stack.clusters[name].script = () => ({ output: output.toWellFormed() });
      await expectValidResponse(path, body, [200, 400, 404]);
      if (api === "messages") await expectValidResponse("/messages/count_tokens", body, [200, 400, 404]);
    },
  );
}

for (const model of FUZZ_TRANSPORTS) {
  let requestCount = 0;
  defineFuzzTest(
    `malformed frames on ${model} never cause an internal error`,
    25,
    fc.tuple(buildStreamArbitrary(model), fc.boolean()),
    ([generatedFrames, stream]) => {
      const messages = [{ role: "user", content: `Question ${requestCount++}` }];
      const body = {
        model,
        messages,
        logprobs: true,
        stream,
        tools: [{ type: "function", function: { name: "f" } }],
      };
      frames = generatedFrames;
      return expectValidResponse(PATHS.chat, JSON.stringify(body), [200, 400, 429, 502, 503]);
    },
  );
}

it("records integer usage for every transport", async () => {
  const { rows } = await (await stack.admin("GET", "/admin/usage?groupBy=model")).json();
  expect(rows.map(({ model }: { model: string }) => model)).toEqual(expect.arrayContaining(FUZZ_TRANSPORTS));
  for (const { model, ...counts } of rows) {
    for (const count of Object.values(counts)) expect(String(count), model).toMatch(/^\d+$/);
  }
});
