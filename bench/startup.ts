/** Measures the size of the Worker's bundle, and the cold start cost of a new workerd process. */
import { mkdtemp, rm } from "node:fs/promises";
import { Agent } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { transform } from "esbuild";
import { bundleWorker } from "../src/self-host/bundle.ts";
import { startGateway } from "../src/self-host/gateway.ts";
import { startWorkerd } from "../src/self-host/workerd.ts";
import { sendAndVerify } from "./client.ts";
import { getCpuMs } from "./cpu.ts";
import { passThrough } from "./gateways/pass-through.ts";
import { buildSluiceConfig, sluice, TENANT } from "./gateways/sluice.ts";
import { type BenchmarkTarget, buildAuthHeaders, HOST, type RunningGateway, type Upstream } from "./gateways/target.ts";
import { withHarness } from "./harness.ts";
import { computeMedian } from "./measure.ts";
import { buildSmallRequest } from "./requests.ts";
import { generateTokens } from "./workloads.ts";

export interface CodeSize {
  title: string;
  bytes: number;
  gzipped: number;
}

/** In milliseconds. */
interface ColdStartTimes {
  /** CPU time until the process listens, which includes compiling and evaluating the bundle. */
  listenCpu: number;
  firstCpu: number;
  firstLatency: number;
  secondLatency: number;
}

export type ColdStart = ColdStartTimes & { title: string };

export interface StartupResults {
  sizes: CodeSize[];
  coldStarts: ColdStart[];
}

const MAX_LISTED_PARTS = 8;
/** esbuild's path comment before each module. It captures a package, a directory of src, or the console's assets. */
const MODULE_HEADER = /^\/\/ (?:\S*node_modules\/((?:@[^/]+\/)?[^/]+)|\S*?(src\/[^/\n]+)|(console):)\S*$/gm;
const OUTPUT_TOKENS = generateTokens(16);

export async function benchmarkStartup(rounds: number): Promise<StartupResults> {
  const bundle = await bundleWorker(join(import.meta.dirname, "../src/index.ts"));
  const minified = await transform(bundle.code, { minify: true });
  const sizes = [
    measureSize("The bundle", bundle.code),
    measureSize("If minified", minified.code),
    ...listLargestParts(bundle.code),
  ];

  const stateDir = await mkdtemp(join(tmpdir(), "sluice-bench-"));
  const serverOptions = { host: HOST, port: 0, stateDir, log: () => {} };
  const coldStarts = await withHarness([], {}, async ({ simulator, upstream }) => {
    simulator.script = () => ({ output: OUTPUT_TOKENS });
    const secrets = { CLUSTER_KEY: upstream.apiKey };
    // Applying a config warms the isolate, so apply it in a separate process first.
    await (await startGateway({ ...serverOptions, config: buildSluiceConfig([upstream], {}), env: secrets })).stop();
    const start = async (): Promise<RunningGateway> => ({
      ...(await startWorkerd({ ...serverOptions, bundle, secrets })),
      headers: buildAuthHeaders(TENANT.key),
    });
    return [
      await measureColdStarts({ ...sluice, start }, upstream, rounds),
      await measureColdStarts(passThrough, upstream, rounds),
    ];
  }).finally(() => rm(stateDir, { recursive: true }));
  return { sizes, coldStarts };
}

function measureSize(title: string, code: string): CodeSize {
  return { title, bytes: Buffer.byteLength(code), gzipped: gzipSync(code).length };
}

function listLargestParts(code: string): CodeSize[] {
  const headers = [...code.matchAll(MODULE_HEADER)];
  const parts = new Map<string, string>();
  for (const [index, header] of headers.entries()) {
    const name = header[1] ?? header[2] ?? "the console's assets";
    parts.set(name, (parts.get(name) ?? "") + code.slice(header.index, headers[index + 1]?.index));
  }
  const sizes = [...parts].map(([name, text]) => measureSize(`Of the bundle: ${name}`, text));
  return sizes.toSorted((a, b) => b.bytes - a.bytes).slice(0, MAX_LISTED_PARTS);
}

async function measureColdStarts(
  { title, start }: BenchmarkTarget,
  upstream: Upstream,
  rounds: number,
): Promise<ColdStart> {
  const starts: ColdStartTimes[] = [];
  for (let round = 0; round < rounds; round++) {
    const gateway = await start(upstream);
    starts.push(await measureFirstRequests(gateway).finally(gateway.stop));
  }
  const getMedian = (key: keyof ColdStartTimes): number => computeMedian(starts.map((times) => times[key]));
  return {
    title,
    listenCpu: getMedian("listenCpu"),
    firstCpu: getMedian("firstCpu"),
    firstLatency: getMedian("firstLatency"),
    secondLatency: getMedian("secondLatency"),
  };
}

async function measureFirstRequests(gateway: RunningGateway): Promise<ColdStartTimes> {
  const getGatewayCpuMs = (): number => getCpuMs(gateway.pid as number);
  const sendRequest = (): Promise<number> =>
    sendAndVerify(gateway, new Agent(), { chatBody: buildSmallRequest(), expected: OUTPUT_TOKENS.join("") });
  const listenCpu = getGatewayCpuMs();
  const firstLatency = await sendRequest();
  const firstCpu = getGatewayCpuMs() - listenCpu;
  return { listenCpu, firstCpu, firstLatency, secondLatency: await sendRequest() };
}
