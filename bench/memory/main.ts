// Measures the isolate's peak memory. Usage: `npm run bench:memory -- [CASE...]`.

import { Agent } from "node:http";
import { parseArgs } from "node:util";
import type { ConfigInput } from "../../src/config/schema.ts";
import { buildSimulatedVersion } from "../../src/simulator/mock-template/template.ts";
import { startSimulator } from "../../src/simulator/simulator.ts";
import { sendAndVerify } from "../client.ts";
import { buildSluiceConfig, TENANT } from "../gateways/sluice.ts";
import { buildAuthHeaders } from "../gateways/target.ts";
import { INPUTS, type Input } from "../inputs/matrix.ts";
import { buildSmallRequest, CONTEXT_LENGTH, FAMILY } from "../requests.ts";
import { SCALE, SCALING_TARGET } from "../workloads.ts";
import { CASES, type MemoryCase } from "./cases.ts";
import { CLUSTER_KEY, LIMIT_MB, type Readings, startIsolate } from "./isolate.ts";
import { startUpstream } from "./upstream.ts";

/**
 * The probe length for concurrent requests: collecting after each allocation of hundreds of requests would take
 * minutes.
 */
const CONCURRENT_PROBE_LENGTH = 1_000_000;
const MIN_PROBE_LENGTH = 1000;

interface MemoryBenchmark extends Pick<MemoryCase, "id" | "rejectionStatus"> {
  measureAtSize(sizeFactor: number): Promise<Result>;
}

interface Result {
  readings: Readings;
  statuses: number[];
}

function buildCaseConfig({ family = "deepseek-v4", rollout, transport }: MemoryCase, url: string): ConfigInput {
  const version = { ...buildSimulatedVersion(family), thinking: false, clusters: ["simulated"] };
  const rollouts = {
    canary: { version: "b", steps: [99], stepSeconds: 86_400 },
    shadow: { version: "b", percent: 100 },
  };
  const model = { stable: "a", versions: { a: version, b: version }, ...(rollout && { [rollout]: rollouts[rollout] }) };
  return {
    clusters: { simulated: { url, region: "local", transport } },
    models: { model },
    tenants: { bench: { keyHashes: [TENANT.hash] } },
  };
}

/** Returns the HTTP status, or 0 if the response was incomplete. */
async function sendRequest(url: string, body: Buffer, session: number): Promise<number> {
  const headers = { authorization: `Bearer ${TENANT.key}`, "x-session-id": `${session}` };
  try {
    const response = await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body });
    const text = await response.text();
    return response.ok && !text.includes('"finish_reason":"stop"') ? 0 : response.status;
  } catch {
    return 0;
  }
}

async function measureCase(testCase: MemoryCase, scale: number): Promise<Result> {
  const { requestCount = 1, tokens = 1, pause } = testCase;
  const upstream = await startUpstream({ tokens: pause ? tokens : tokens * scale, pause });
  const isolate = await startIsolate(buildCaseConfig(testCase, upstream.url));
  const body = Buffer.from(JSON.stringify({ model: "model", temperature: 1, ...testCase.buildBody(scale) }));
  // For one request the probe length scales with its input or output, so that both sizes are probed at the same steps.
  const singleProbeLength = tokens === 1 ? body.length / 10 : tokens * scale;
  await isolate.recordReading("idle", requestCount === 1 ? singleProbeLength : CONCURRENT_PROBE_LENGTH);

  const allOpen = Promise.withResolvers<void>();
  let arrivedCount = 0;
  const recordArrival = (): void => void (++arrivedCount === requestCount && allOpen.resolve());
  upstream.events.addEventListener("paused", recordArrival);
  const responses = Array.from({ length: requestCount }, (_, index) =>
    sendRequest(isolate.url, body, index).finally(recordArrival),
  );
  await allOpen.promise;
  await isolate.recordReading("open").catch(() => {});
  upstream.release();
  const statuses = await Promise.all(responses);
  await isolate.recordReading("after").catch(() => {});
  upstream.close();
  return { statuses, readings: await isolate.stop() };
}

/** Sends one request of a scaling benchmark input through the full simulator. Throws if the response is incorrect. */
async function measureInput({ buildLoad, setup = {}, isCumulative }: Input, sizeFactor: number): Promise<Result> {
  const frames = isCumulative ? "cumulative" : "incremental";
  const simulator = await startSimulator({
    family: FAMILY,
    frames,
    contextLength: CONTEXT_LENGTH,
    apiKey: CLUSTER_KEY,
  });
  const isolate = await startIsolate(buildSluiceConfig([{ url: simulator.url, apiKey: CLUSTER_KEY }], setup));
  const gateway = { url: isolate.url, headers: buildAuthHeaders(TENANT.key), stop: async () => {} };
  const agent = new Agent();
  // Warm up first, so that compiled code is not counted as the smaller size's growth.
  simulator.script = () => ({ output: "Hello." });
  await sendAndVerify(gateway, agent, { chatBody: buildSmallRequest(), expected: "Hello." });

  const { buildRequest, mockResponse, expected = mockResponse.output.join("") } = buildLoad(sizeFactor);
  const chatBody = buildRequest();
  simulator.script = () => mockResponse;
  await isolate.recordReading("idle", Math.max(MIN_PROBE_LENGTH, chatBody.length / 10));
  await sendAndVerify(gateway, agent, { chatBody, expected });
  await isolate.recordReading("after");
  await simulator.close();
  return { statuses: [200], readings: await isolate.stop() };
}

function getGrowthMb({ readings: { peak, idle = 0 } }: Result): number {
  return peak - idle;
}

const benchmarks: MemoryBenchmark[] = [
  ...CASES.map((testCase) => ({
    ...testCase,
    measureAtSize: (sizeFactor: number) => measureCase(testCase, sizeFactor / SCALE),
  })),
  ...INPUTS.map((input) => ({ id: input.id, measureAtSize: (sizeFactor: number) => measureInput(input, sizeFactor) })),
];

const { positionals: selectedIds } = parseArgs({ allowPositionals: true });
const unknownId = selectedIds.find((id) => !benchmarks.some((testCase) => testCase.id === id));
if (unknownId)
  throw new Error(`Unknown case "${unknownId}"; expected one of: ${benchmarks.map(({ id }) => id).join(", ")}.`);

console.log("| Case | Statuses | Idle MB | Peak MB | After MB | Growth at 10 times the size | Verdict |");
console.log("| --- | --- | --- | --- | --- | --- | --- |");
for (const testCase of benchmarks.filter(({ id }) => selectedIds.length === 0 || selectedIds.includes(id))) {
  const full = await testCase.measureAtSize(SCALE);
  const scaling = testCase.rejectionStatus
    ? undefined
    : getGrowthMb(full) / getGrowthMb(await testCase.measureAtSize(1));
  const { statuses, readings } = full;
  const hasExpectedStatuses = statuses.every((status) => status === 200 || status === testCase.rejectionStatus);
  const hasPassed = hasExpectedStatuses && readings.peak < LIMIT_MB && (scaling ?? 0) <= SCALING_TARGET;
  if (!hasPassed) process.exitCode = 1;
  const statusCounts = [...Map.groupBy(statuses, (status) => status)].map(
    ([status, { length }]) => `${length} × ${status}`,
  );
  const cells = [readings.idle, readings.peak, readings.after, scaling].map((value) => value?.toFixed(1) ?? "");
  console.log(`| ${[testCase.id, statusCounts.join(", "), ...cells, hasPassed ? "fits" : "FAILS"].join(" | ")} |`);
}
