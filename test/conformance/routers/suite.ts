/** The gateway in front of a real router, whose worker is a recording proxy, Dynamo's mock worker or SGLang. */
import assert from "node:assert/strict";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import type { Client } from "../../support/client.ts";
import { type Body, type RecordingProxy, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import { ANSWER_FORMAT, buildFunctionTool, buildUserRequest } from "../../support/transports/requests.ts";
import { runCases } from "../run-cases.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { SGLANG_VERSION, type Sglang, startSglang } from "../wire/sglang.ts";
import { CASES, type CaseName, type EngineRequest, parseDynamoRequest, parseSglangRequest } from "./cases.ts";
import { LEGACY_SMG, ROUTERS } from "./environments.ts";
import { startRouterGateway, TRANSPORTS, type Transport } from "./gateway.ts";
import { type Cleanups, type Launcher, startDynamo, startRouter } from "./servers.ts";

/** The cases that the gateway must reject. It must serve all others. */
type ExpectedRejections = Partial<Record<Transport, CaseName[]>>;

const ALL_CASES = Object.keys(CASES) as CaseName[];
const CONSTRAINTS: CaseName[] = ["format", "forced", "strict"];
const UNSUPPORTED_ON_GENERATE: CaseName[] = [...CONSTRAINTS, "bias", "seed"];
/** Valid under `FORMAT`, since the gateway rejects an answer that violates its schema. */
const ANSWER = '{"why": "It is sunny.", "answer": 1}';
const PLAIN_TEXT = "It is sunny.";

const SMG = { name: "smg 1.13.0", environment: ROUTERS, module: "smg" } as const;
const ROUTER = { name: "sglang-router 0.3.2", environment: ROUTERS, module: "sglang_router" } as const;
const LEGACY_SMG_LAUNCHER = { name: "smg 1.11.0", environment: LEGACY_SMG, module: "smg" } as const;
type NamedLauncher = Launcher & { name: string };

export const suite: Suite = {
  async run() {
    const checks: ((cleanups: Cleanups) => Promise<ResultRow[]>)[] = [
      (cleanups) => checkRouter(cleanups, SMG, {}),
      (cleanups) => checkRouter(cleanups, SMG, {}, true),
      (cleanups) =>
        checkRouter(cleanups, LEGACY_SMG_LAUNCHER, {
          generate: UNSUPPORTED_ON_GENERATE,
          completions: UNSUPPORTED_ON_GENERATE,
          chat: ALL_CASES,
        }),
      (cleanups) => checkRouter(cleanups, ROUTER, { chat: ALL_CASES }),
      (cleanups) => checkRouter(cleanups, ROUTER, { chat: ALL_CASES }, true),
      checkDynamo,
      checkWithSglang,
    ];
    const rows: ResultRow[] = [];
    for (const check of checks) {
      const cleanups: Cleanups = [];
      try {
        rows.push(...(await check(cleanups)));
      } finally {
        for (const cleanup of cleanups.reverse()) await cleanup();
      }
    }
    return rows;
  },
};

async function checkRouter(
  cleanups: Cleanups,
  router: NamedLauncher,
  rejections: ExpectedRejections,
  isDisaggregated = false,
): Promise<ResultRow[]> {
  const worker = await startRecordingWorker(cleanups);
  const prefillWorker = isDisaggregated ? await startRecordingWorker(cleanups) : undefined;
  const url = await startRouter(cleanups, router, worker.url, prefillWorker?.url);
  const { user } = await startRouterGateway(cleanups, url);
  const reference = isDisaggregated ? `${router.name}, prefill/decode` : router.name;
  return [await checkForwardedFields(reference, user, worker, parseSglangRequest, rejections)];
}

/** The simulator, reporting a tool parser. A prompt that contains "overflow" gets a context length error. */
async function startRecordingWorker(cleanups: Cleanups): Promise<RecordingProxy> {
  const simulator = await startSimulator({ family: "deepseek-v4", frames: "incremental" });
  const error = "The input (9 tokens) is longer than the model's context length (8 tokens).";
  simulator.script = ({ prompt }) =>
    prompt.includes("overflow") ? { status: 400, body: { object: "error", message: error } } : { output: ANSWER };
  const info = (await (await fetch(`${simulator.url}/server_info`)).json()) as object;
  const serveInfoWithParser = () => Response.json({ ...info, tool_call_parser: "deepseekv4" });
  const proxy = await startRecordingProxy(
    { "/server_info": serveInfoWithParser, "/get_server_info": serveInfoWithParser },
    simulator.url,
  );
  cleanups.push(() => simulator.close(), proxy.close);
  return proxy;
}

function checkForwardedFields(
  reference: string,
  user: Client,
  worker: RecordingProxy,
  parseRequest: (body: Body) => EngineRequest,
  rejections: ExpectedRejections,
) {
  const cases: Record<string, () => Promise<void>> = {};
  for (const model of TRANSPORTS) {
    for (const name of ALL_CASES) {
      cases[`${model}: ${name}`] = async () => {
        worker.posts.length = 0;
        const response = user.stream({ model, ...CASES[name].request });
        if (rejections[model]?.includes(name)) {
          await assert.rejects(response, /HTTP 400.*No cluster/);
          return assert.deepEqual(worker.posts, []);
        }
        assert.equal((await response).content, ANSWER);
        const engineRequest = parseRequest(worker.posts[0]?.body as Body);
        assert.ok(engineRequest.keepsSpecialTokens, "special tokens are skipped");
        assert.equal(engineRequest.namespace, '["user",""]');
        CASES[name].check(engineRequest);
      };
    }
    if (parseRequest !== parseSglangRequest || rejections[model]?.includes("plain")) continue;
    cases[`${model}: overflow`] = () =>
      assert.rejects(user.stream({ model, ...buildUserRequest("overflow") }), /context_length/);
  }
  const rejectionCount = Object.values(rejections).flat().length;
  return runCases({ check: `fields are forwarded, or rejected (${rejectionCount} cases)`, reference }, cases, (run) =>
    run(),
  );
}

async function checkDynamo(cleanups: Cleanups): Promise<ResultRow[]> {
  const reference = "ai-dynamo 1.6.1";
  const scriptServer = await startRecordingProxy({ "/": () => new Response(ANSWER) });
  cleanups.push(scriptServer.close);
  const url = await startDynamo(cleanups, `${scriptServer.url}/`);
  const scripted = await startRouterGateway(cleanups, url, "scripted");
  const unsupportedOnRawRoutes: CaseName[] = [...CONSTRAINTS, "bias"];
  const rejections: ExpectedRejections = {
    generate: unsupportedOnRawRoutes,
    completions: unsupportedOnRawRoutes,
    chat: ["strict", "bias"],
  };
  const { user } = await startRouterGateway(cleanups, url, "mock");
  const byName = Object.fromEntries(TRANSPORTS.map((model) => [model, model]));
  return [
    await checkForwardedFields(reference, scripted.user, scriptServer, parseDynamoRequest, rejections),
    await runCases({ check: "mock worker response and usage", reference }, byName, async (model) => {
      const { choices, usage } = await user.complete({ model, max_tokens: 12 });
      assert.ok(choices[0]?.message.content);
      assert.deepEqual([choices[0].finish_reason, usage?.completion_tokens], ["length", 12]);
    }),
  ];
}

async function checkWithSglang(cleanups: Cleanups): Promise<ResultRow[]> {
  const sglang = await startSglang({ flags: ["--enable-cache-report"] });
  cleanups.push(sglang.close);
  const rows: ResultRow[] = [];
  for (const router of [SMG, ROUTER]) {
    const tenants = await startRouterGateway(cleanups, await startRouter(cleanups, router, sglang.url));
    const cases = (["generate", "completions"] as const).flatMap((model) =>
      Object.entries(buildEffectCases(sglang, tenants, model)).map(
        ([name, run]) => [`${model}: ${name}`, run] as const,
      ),
    );
    const reference = `${router.name}, SGLang ${SGLANG_VERSION}`;
    rows.push(await runCases({ check: "fields take effect", reference }, Object.fromEntries(cases), (run) => run()));
  }
  return rows;
}

function buildEffectCases(sglang: Sglang, { user, other }: Record<"user" | "other", Client>, model: Transport) {
  return {
    async "special tokens"() {
      sglang.script = () => ({ output: "Hm.</think>Yes." });
      const { reasoning, content } = await user.stream({ model, reasoning_effort: "high", max_tokens: 50 });
      assert.deepEqual([reasoning, content], ["Hm.", "Yes."]);
    },
    async "a response format constrains the output"() {
      sglang.script = () => ({ output: PLAIN_TEXT });
      assert.match((await user.chat({ model, ...ANSWER_FORMAT, max_tokens: 3 })).content, /^\s*\{/);
    },
    async "a forced call constrains the output"() {
      sglang.script = () => ({ output: PLAIN_TEXT });
      const response = await user.chat({
        model,
        tools: [buildFunctionTool("weather")],
        tool_choice: "required",
        max_tokens: 60,
      });
      assert.deepEqual([response.content, response.calls[0]?.name], ["", "weather"]);
    },
    async "tenants share no cache"() {
      const request = {
        model,
        max_tokens: 1,
        ...buildUserRequest(`${crypto.randomUUID()} ${"and so on ".repeat(50)}`),
      };
      const getCachedTokens = async (client: Client) =>
        (await client.complete(request)).usage?.prompt_tokens_details?.cached_tokens ?? Number.NaN;
      await getCachedTokens(user);
      assert.ok((await getCachedTokens(user)) > 100, "Expected a cache hit for the same tenant.");
      // The other tenant's earlier requests share a prefix of a few control tokens.
      assert.ok((await getCachedTokens(other)) < 10, "Cache hit on another tenant's prompt.");
    },
  };
}
