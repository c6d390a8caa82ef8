import { describe, expect, it } from "vitest";
import { checkClusters } from "../../../src/cli/doctor/check-clusters.ts";
import { getExitCode } from "../../../src/cli/doctor/report.ts";
import { configSchema } from "../../../src/config/schema.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { buildSchedulerError, QUEUE_FULL } from "../../../src/simulator/simulator.ts";
import {
  findRequiredWord,
  modifyRequest,
  modifyResponse,
  type Routes,
  respondNotFound,
  startFakeCluster,
} from "../../support/cli/fake-cluster.ts";
import { LONG_TIMEOUT, spawnCli } from "../../support/cli/launcher.ts";

const KEY = "cluster-key-0123456789";

const buildConfig = (cluster: object, version: object = {}) => ({
  clusters: { eu: { region: "eu", ...cluster } },
  models: { m: { stable: "a", versions: { a: { family: "deepseek-v4", clusters: ["eu"], ...version } } } },
});

/** `problems` has one line for each finding that is not ok. */
async function runDoctor({ url }: { url: string }, cluster = {}, version = {}, env = {}) {
  const reports = await checkClusters(configSchema.parse(buildConfig({ url, ...cluster }, version)), env);
  const problems = reports[0].findings
    .filter(({ verdict }) => verdict !== "ok")
    .map(({ verdict, check, detail, fix }) => `${verdict} ${check}: ${detail} ${fix}`);
  return { ...reports[0], problems, code: getExitCode(reports) };
}

const matchOnly = (pattern: RegExp) => [expect.stringMatching(pattern)];
const modifyGenerateRequest = (change: Parameters<typeof modifyRequest>[0]) => ({ "/generate": modifyRequest(change) });
const mockLaunchFlags = (flags: object) => ({ "/server_info": modifyResponse(() => flags) });
const WITH_TOOL_PARSER = mockLaunchFlags({ tool_call_parser: "deepseekv4" });
const mockModelType = (model_type: string) => ({ "/model_info": modifyResponse(() => ({ model_type })) });
const mockModelList = (...ids: string[]) => ({
  "/v1/models": modifyResponse(() => ({ data: ids.map((id, index) => ({ id, max_model_len: 1000 * (index + 1) })) })),
});
/** A router is identified by `owned_by` in its model list. */
const mockRouter = (owned_by: string) => ({
  "/server_info": respondNotFound,
  "/get_server_info": respondNotFound,
  "/v1/models": modifyResponse(() => ({ data: [{ id: "m", owned_by }] })),
});
const mockMissingToken = (token: string) => ({
  "/v1/tokenize": modifyResponse(({ tokens }, { prompt }) => ({
    tokens: tokens.map((ids: number[], index: number) => (prompt[index] === token ? [1, 2, 3] : ids)),
  })),
});
const modifyFrames = (edit: (frames: string) => string): Routes => ({
  "/generate": async (body, forward) => new Response(edit(await (await forward(body)).text())),
});

describe("a healthy cluster", () => {
  const cases = [...FAMILIES.keys()].flatMap((family) => ["generate", "completions"].map((via) => [family, via]));

  it.each(cases)("passes every check as %s over %s, in a few small generations", async (family, transport) => {
    const cluster = await startFakeCluster({ family });
    const { problems, findings, code } = await runDoctor(
      cluster,
      { transport },
      { ...buildSimulatedVersion(family), strict: true },
    );
    expect(problems).toEqual([]);
    expect(findings).toHaveLength(6);
    expect(code).toBe(0);
    const limits = cluster.simulator.calls.map(({ sampling }) => sampling.max_new_tokens ?? Infinity);
    expect(limits.length).toBeLessThanOrEqual(11);
    expect(limits.reduce((sum, limit) => sum + limit)).toBeLessThan(FAMILIES.get(family).template ? 2200 : 350);
  });

  it("is described", async () => {
    expect((await runDoctor(await startFakeCluster({ contextLength: 65_536 }))).identity).toEqual({
      engine: "SGLang",
      version: "1.0.1",
      model: "simulated/deepseek-v4",
      contextLength: 65_536,
      frames: "incremental",
    });
  });

  it("is described by the model that the config names", async () => {
    const { identity, problems } = await runDoctor(await startFakeCluster({}, mockModelList("a", "b")), { model: "b" });
    expect([identity.contextLength, problems]).toEqual([2000, []]);
  });

  it.each([
    ["its family's model_type", mockModelType("deepseek_v4")],
    ["a model_type that Sluice does not know", mockModelType("constructor")],
    ["LMCache in a current build", mockLaunchFlags({ enable_lmcache: true })],
  ])("may have %s", async (_, routes) => {
    expect((await runDoctor(await startFakeCluster({}, routes))).problems).toEqual([]);
  });

  it.each([
    ["qwen3-coder", "qwen3_moe", []],
    ["generic", "qwen3_moe", []],
    ["glm-4.7", "qwen3_moe", matchOnly(/^failed family: .*qwen3 or qwen3-coder/)],
  ])("as %s is checked against the model_type %s", async (family, type, expected) => {
    const cluster = await startFakeCluster({ family }, mockModelType(type));
    expect((await runDoctor(cluster, {}, buildSimulatedVersion(family))).problems).toEqual(expected);
  });

  it("may emit long reasoning although thinking is disabled", async () => {
    const cluster = await startFakeCluster({ family: "minimax-m2" });
    const { script } = cluster.simulator;
    cluster.simulator.script = async (call) => {
      const response = await script(call);
      return { ...response, output: "Hm. ".repeat(100) + response.output };
    };
    expect((await runDoctor(cluster, {}, buildSimulatedVersion("minimax-m2"))).problems).toEqual([]);
  });

  it("receives no prompt that contains the word that the grammar requires", async () => {
    const cluster = await startFakeCluster();
    await runDoctor(cluster);
    const constrained = cluster.simulator.calls.filter(({ sampling }) => sampling.structural_tag);
    expect(constrained.map(({ prompt, sampling }) => prompt.includes(findRequiredWord(sampling) ?? ""))).toEqual([
      false,
    ]);
  });
});

describe("one fault gives one finding", () => {
  it.each<[string, Routes, RegExp, number]>([
    [
      "a dropped grammar",
      modifyGenerateRequest((body) => delete body.sampling_params.structural_tag),
      /^failed grammars: .*silently.*`transport: completions`/,
      1,
    ],
    [
      "skipped special tokens",
      modifyGenerateRequest((body) => delete body.sampling_params.skip_special_tokens),
      /^failed special tokens: .*｜DSML｜/,
      1,
    ],
    [
      "a shared cache",
      modifyGenerateRequest((body) => delete body.cache_salt),
      /^failed cache isolation: .*another/,
      1,
    ],
    [
      "a cache that never hits",
      modifyGenerateRequest((body) => (body.cache_salt = crypto.randomUUID())),
      /^unknown cache isolation/,
      2,
    ],
    [
      "another tokenizer",
      mockMissingToken("｜DSML｜"),
      /^failed family: .*lacks the special tokens ｜DSML｜\. .*kimi-k3.*`family`/,
      1,
    ],
    [
      "a second BOS",
      modifyGenerateRequest((body) => (body.text &&= `[BOS]${body.text}`)),
      /^warning tokenizing: .*add_bos_token/,
      0,
    ],
    ["no tokenize route", { "/v1/tokenize": respondNotFound }, /^warning tokenizing: .*U\+2060/, 0],
    ["no generate route", { "/generate": respondNotFound }, /^failed generating: .*404.*`transport`/, 1],
    [
      "a truncated stream",
      modifyFrames((frames) => `${frames.split("\n\n")[0]}\n\n`),
      /^failed generating: .*finish reason/,
      1,
    ],
    ["frames that are not JSON", modifyFrames(() => "data: <html>\n\n"), /^failed generating: /, 1],
    ["a web page", { "/generate": () => new Response("<html>") }, /^failed generating: .*not an event stream/, 1],
    [
      "a proxy with no server",
      { "/v1/models": () => new Response(null, { status: 502 }) },
      /^failed access: .*loading/,
      1,
    ],
    ["a sibling family's checkpoint", mockModelType("deepseek_v41"), /^failed family: .*the family deepseek-v4\.1/, 1],
    ["several models and no choice", mockModelList("a", "b"), /^warning config: .*2 models.*`model`/, 0],
    ["a login page", { "/v1/models": () => new Response(null, { status: 302 }) }, /^failed access: .*headersEnv/, 1],
    ["truncation", mockLaunchFlags({ allow_auto_truncate: true }), /^failed launch flags: .*--allow-auto-truncate/, 1],
    ["FlexKV", mockLaunchFlags({ enable_flexkv: true }), /^failed launch flags: .*--enable-flexkv/, 1],
    [
      "LMCache",
      mockLaunchFlags({ enable_lmcache: true, version: "0.5.9" }),
      /^failed launch flags: .*--enable-lmcache/,
      1,
    ],
  ])("%s", async (_, routes, expectedProblem, code) => {
    expect(await runDoctor(await startFakeCluster({}, routes))).toMatchObject({
      problems: matchOnly(expectedProblem),
      code,
    });
  });

  it("a rejected grammar", async () => {
    const cluster = await startFakeCluster();
    const { script } = cluster.simulator;
    cluster.simulator.script = (call) =>
      call.sampling.structural_tag ? buildSchedulerError("No grammars.") : script(call);
    expect((await runDoctor(cluster)).problems).toEqual(
      matchOnly(/^failed grammars: .*No grammars\. .*--grammar-backend/),
    );
  });

  it("a forced call that pads itself with whitespace, as real grammars allow", async () => {
    const cluster = await startFakeCluster();
    const { script } = cluster.simulator;
    const output = `<｜DSML｜invoke name="say_word">${" \n.".repeat(200)}`;
    cluster.simulator.script = (call) => (call.sampling.structural_tag ? { output } : script(call));
    expect((await runDoctor(cluster)).problems).toEqual(matchOnly(/^unknown grammars: .*token limit/));
  });

  it("a V4 tokenizer under a V4.1 version", async () => {
    const cluster = await startFakeCluster({ family: "deepseek-v4.1" }, mockMissingToken("<｜System｜>"));
    const { problems } = await runDoctor(cluster, {}, { family: "deepseek-v4.1" });
    expect(problems).toEqual(matchOnly(/^failed family: .*<｜System｜>.*deepseek-v4\b/));
  });

  it("routed experts that the cluster does not return", async () => {
    const { problems } = await runDoctor(await startFakeCluster(), {}, { returnRoutedExperts: true });
    expect(problems).toEqual(matchOnly(/^warning launch flags: .*--enable-return-routed-experts/));
  });

  it("cumulative frames", async () => {
    const { problems } = await runDoctor(await startFakeCluster({ frames: "cumulative" }));
    expect(problems).toEqual(matchOnly(/^warning generating: .*--incremental-streaming-output/));
  });

  it.each([
    ["incremental", "cumulative"],
    ["cumulative", "incremental"],
  ] as const)("%s frames configured as %s", async (frames, configured) => {
    const { problems } = await runDoctor(await startFakeCluster({ frames }), { frames: configured });
    expect(problems).toEqual(matchOnly(new RegExp(`^failed generating: .*Set \`frames: ${frames}\``)));
  });

  it("repeated text under ids that do not repeat", async () => {
    const lastIdOnly = modifyFrames((frames) => frames.replace(/(?<="output_ids":\[)(\d+,)+/g, ""));
    const cluster = await startFakeCluster(
      { frames: "cumulative" },
      { ...lastIdOnly, "/server_info": respondNotFound, "/get_server_info": respondNotFound },
    );
    expect((await runDoctor(cluster)).problems).toEqual(matchOnly(/Set `frames: cumulative-text`/));
  });

  it.each([
    [{}, {}, /requires an API key/],
    [{ apiKeyEnv: "K" }, { K: "wrong" }, /rejects the key in K/],
    [{ apiKeyEnv: "K" }, {}, /needs the secret K/],
    [{ apiKeyEnv: "K" }, { K: `${KEY}\nx` }, /^(?!.*cluster-key).*HTTP header/s],
  ])("a key: %j with %j", async (cluster, env, expectedProblem) => {
    const result = await runDoctor(await startFakeCluster({ apiKey: KEY }), cluster, {}, env);
    expect(result).toMatchObject({ problems: matchOnly(expectedProblem), code: 1 });
  });

  it("no cache report", async () => {
    const { problems } = await runDoctor(await startFakeCluster({ cacheReport: false }), { transport: "completions" });
    expect(problems).toEqual(matchOnly(/^unknown cache isolation: .*--enable-cache-report/));
  });

  it("a cluster that is down", async () => {
    const cluster = await startFakeCluster();
    await cluster.close();
    expect((await runDoctor(cluster)).problems).toEqual(matchOnly(/^failed access: .*connection refused/));
  });
});

it("finds a wrong tokenizer by its counts where there is no route to it", async () => {
  const splitTokenRoutes = modifyGenerateRequest((body) => (body.text = body.text.replaceAll("<think>", "< think>")));
  const { problems } = await runDoctor(
    await startFakeCluster({}, { ...splitTokenRoutes, "/v1/tokenize": respondNotFound }),
  );
  expect(problems).toContainEqual(expect.stringMatching(/^failed family: .*counted as/));
});

it("names a router, and sends a grammar past it as the gateway does", async () => {
  const dropGrammarRoutes = modifyGenerateRequest((body) => delete body.sampling_params.structural_tag);
  const { identity, findings } = await runDoctor(
    await startFakeCluster({}, { ...mockRouter("local"), ...dropGrammarRoutes }),
  );
  expect(identity.router).toBe("sglang-router");
  expect(findings).toContainEqual(expect.objectContaining({ check: "grammars", verdict: "ok" }));
});

it.each(["generate", "chat"])("asks for a newer SMG on %s", async (transport) => {
  const { problems } = await runDoctor(await startFakeCluster({}, mockRouter("self_hosted")), { transport });
  expect(problems).toEqual(matchOnly(/^failed .*Upgrade SMG to 1\.13/));
});

it("neither passes nor fails a cluster whose queue is full", async () => {
  const cluster = await startFakeCluster();
  cluster.simulator.script = () => QUEUE_FULL;
  expect((await runDoctor(cluster)).code).toBe(2);
});

describe("a chat upstream", () => {
  const mockChatUpstream = (parses: { reasoning: boolean; calls: boolean }): Routes => {
    const seen = new Set<string>();
    const buildDelta = (body: { tools?: unknown; chat_template_kwargs: { thinking: boolean } }) => {
      const call = { name: "say_word", arguments: JSON.stringify({ word: findRequiredWord(body) ?? "hello" }) };
      if (body.tools && parses.calls) return { tool_calls: [{ index: 0, function: call }] };
      if (body.tools) return { content: `<invoke name="say_word">${call.arguments}` };
      return body.chat_template_kwargs.thinking && parses.reasoning ? { reasoning_content: "Hm" } : { content: "Hm" };
    };
    return {
      ...WITH_TOOL_PARSER,
      "/v1/chat/completions": (body) => {
        const entry = JSON.stringify([body.cache_salt, body.messages]);
        const prompt_tokens_details = { cached_tokens: seen.has(entry) ? 8 : 0 };
        seen.add(entry);
        const usage = { prompt_tokens: 9, completion_tokens: 1, prompt_tokens_details };
        const chunk = { choices: [{ delta: buildDelta(body), finish_reason: "stop" }], usage };
        return new Response(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
      },
    };
  };

  it.each([
    [{ reasoning: true, calls: true }, []],
    [{ reasoning: false, calls: true }, [/^failed reasoning: .*--reasoning-parser/]],
    [{ reasoning: true, calls: false }, [/^failed grammars: .*--tool-call-parser/, /^failed special tokens/]],
  ])("that parses %j", async (parses, expected) => {
    const { problems } = await runDoctor(await startFakeCluster({}, mockChatUpstream(parses)), { transport: "chat" });
    expect(problems).toEqual(expected.flatMap(matchOnly));
  });

  it.each([
    ["deepseek_v4", []],
    ["llama", [/^unknown family/]],
  ])("with no tokenizer is checked against its model_type, %s", async (type, expected) => {
    const routes = {
      ...mockChatUpstream({ reasoning: true, calls: true }),
      ...mockModelType(type),
      "/v1/tokenize": respondNotFound,
    };
    const { problems } = await runDoctor(await startFakeCluster({}, routes), { transport: "chat" });
    expect(problems).toEqual(expected.flatMap(matchOnly));
  });

  it("behind sglang-router is rejected until its shared cache is accepted", async () => {
    const cluster = await startFakeCluster(
      {},
      { ...mockChatUpstream({ reasoning: true, calls: true }), ...mockRouter("local") },
    );
    expect((await runDoctor(cluster, { transport: "chat" })).problems).toEqual(
      matchOnly(/^failed generating: .*sharedCache/),
    );
    expect((await runDoctor(cluster, { transport: "chat", sharedCache: true })).problems).toEqual([]);
  });

  it("behind Dynamo gets a warning about unsupported parameters", async () => {
    const cluster = await startFakeCluster(
      {},
      { ...mockChatUpstream({ reasoning: true, calls: true }), ...mockRouter("nvidia") },
    );
    expect((await runDoctor(cluster, { transport: "chat" })).problems).toEqual(
      matchOnly(/^warning router: .*logit_bias/),
    );
    expect((await runDoctor(cluster)).problems).toContainEqual(expect.stringMatching(/^failed .*`transport: chat`/));
  });

  it("does not fail for a forced call that pads itself with whitespace", async () => {
    const delta = { tool_calls: [{ index: 0, function: { name: "say_word", arguments: '{"word": "\\n\\n' } }] };
    const chunk = JSON.stringify({ choices: [{ delta, finish_reason: "length" }] });
    const routes = {
      ...WITH_TOOL_PARSER,
      "/v1/chat/completions": () => new Response(`data: ${chunk}\n\ndata: [DONE]\n\n`),
    };
    const { problems } = await runDoctor(await startFakeCluster({}, routes), { transport: "chat" });
    expect(problems).toContainEqual(expect.stringMatching(/^unknown grammars: .*token limit/));
  });
});

describe("the command", LONG_TIMEOUT, () => {
  it("rejects a password in the URL, and does not print it", async () => {
    const url = (await startFakeCluster()).url.replace("//", "//me:hunter2@");
    const { code, output } = await spawnCli(["doctor", "--cluster", url, "--family", "deepseek-v4"]).exit;
    expect(output).toContain("contains a user name or password");
    expect(output).not.toContain("hunter2");
    expect(code).toBe(1);
  });

  it("reports on one cluster, and prints no secret of its own or the cluster's", async () => {
    const routes = {
      ...mockLaunchFlags({ admin_api_key: "hunter2" }),
      "/model_info": modifyResponse(() => ({ model_path: `s3://me:hunter2@models/${KEY}?signature=hunter2` })),
    };
    const { url } = await startFakeCluster({ apiKey: KEY }, routes);
    const args = ["doctor", "--cluster", url, "--family", "deepseek-v4", "--transport", "completions"];
    const { code, output } = await spawnCli(args, { env: { SLUICE_CLUSTER_KEY: KEY } }).exit;
    expect(output).toContain("SGLang 1.0.1, model s3://models/[hidden], context of 1,048,576 tokens");
    expect(output).toContain("transport completions");
    expect(output).toContain("Checks: 6 ok, 0 warning, 0 failed, 0 unknown.");
    expect(output).not.toMatch(/hunter2|cluster-key/);
    expect(code).toBe(0);
  });

  it("reports on every cluster of a config as JSON, and fails if one does", async () => {
    const [up, down] = [await startFakeCluster(), await startFakeCluster()];
    await down.close();
    const config = buildConfig({ url: up.url }, { clusters: ["eu", "us"] });
    Object.assign(config.clusters, { us: { url: down.url, region: "us" }, spare: config.clusters.eu });
    const files = { "c.json": JSON.stringify(config) };
    const { code, output } = await spawnCli(["doctor", "--config", "c.json", "--json"], { files }).exit;
    expect(JSON.parse(output)).toMatchObject({
      ok: false,
      clusters: [
        { cluster: "eu", serves: ["m/a"], findings: Array(6).fill({ verdict: "ok" }) },
        { cluster: "us", findings: [{ check: "access", verdict: "failed" }] },
        { cluster: "spare", findings: [{ check: "config", verdict: "warning" }] },
      ],
    });
    expect(code).toBe(1);
  });

  it("takes a template from a file, and asks for one that is missing", async () => {
    const args = ["doctor", "--cluster", (await startFakeCluster({ family: "qwen3" })).url, "--family", "qwen3"];
    const files = { "chat_template.jinja": buildSimulatedVersion("qwen3").template.jinja };
    const [withTemplate, withoutTemplate, withMissingFile] = await Promise.all([
      spawnCli([...args, "--template", "chat_template.jinja"], { files }).exit,
      spawnCli(args).exit,
      spawnCli([...args, "--template", "lost.jinja"]).exit,
    ]);
    expect(withTemplate).toEqual({ code: 0, output: expect.stringContaining("Checks: 6 ok") });
    expect(withoutTemplate).toEqual({ code: 1, output: expect.stringContaining("qwen3 needs --template FILE") });
    expect(withMissingFile).toEqual({ code: 1, output: expect.stringContaining("--template: cannot use lost.jinja") });
  });

  it("names the required flags", async () => {
    expect(await spawnCli(["doctor"]).exit).toEqual({ code: 1, output: expect.stringContaining("--config FILE") });
  });
});
