/** A common interface for SGLang and the simulator, so that both run the same cases. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { readSseData } from "../../support/client.ts";
import { CONTEXT_LENGTH, type MockOutput, type SchedulerRequest, startSglang } from "./sglang.ts";

export const CLUSTER_KEY = "conformance-cluster-key";

export type FrameMode = "cumulative" | "incremental";

export interface Upstream {
  url: string;
  /** Only the oldest release has `cumulative-text`, whose ids are deltas. */
  frames: FrameMode | "cumulative-text";
  calls: SchedulerRequest[];
  script: (call: SchedulerRequest) => MockOutput;
  close(): Promise<void>;
}

/** Both upstreams require `CLUSTER_KEY`, run one request at a time and queue one more. */
export async function startSglangUpstream(frames: Upstream["frames"], useOldestRelease = false): Promise<Upstream> {
  const flags = ["--api-key", CLUSTER_KEY, "--max-running-requests", "1", "--max-queued-requests", "1"];
  if (frames === "incremental") flags.push("--incremental-streaming-output");
  if (frames === "cumulative-text") flags.push("--stream-output");
  // That release's prefix cache ignores cache namespaces, so the gateway uses it only with the cache disabled.
  if (useOldestRelease) flags.push("--disable-radix-cache");
  const upstream = Object.assign(await startSglang({ flags, useOldestRelease }), { frames });
  // Replaces the skipped warm-up: that release hangs at `/server_info` until its first generation.
  if (useOldestRelease) await readFrames(postGenerate(upstream));
  return upstream;
}

export async function startSimulatedUpstream(frames: FrameMode): Promise<Upstream> {
  const options = { family: "deepseek-v4", frames, apiKey: CLUSTER_KEY, contextLength: CONTEXT_LENGTH, maxRequests: 2 };
  const simulator = await startSimulator(options);
  const { url, calls } = simulator;
  const upstream: Upstream = { url, frames, calls, script: () => ({ output: "" }), close: () => simulator.close() };
  simulator.script = (call) => upstream.script(call);
  return upstream;
}

/** One token per word in both tokenizers. `tokenMs` keeps SGLang from merging queued frames. */
export const SIX_WORDS: MockOutput = { output: "One two three four five six", tokenMs: 60 };
const LONG_RUNNING_OUTPUT: MockOutput = { output: " on".repeat(2000), tokenMs: 20 };

export function sendRequest({ url }: Upstream, path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const headers = { authorization: `Bearer ${CLUSTER_KEY}`, "content-type": "application/json" };
  return fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
}

export function postGenerate(upstream: Upstream, body: object = {}, signal?: AbortSignal): Promise<Response> {
  const prompt = "input_ids" in body ? {} : { text: "Hi" };
  return sendRequest(upstream, "/generate", { ...prompt, stream: true, ...body }, signal);
}

export async function readJson(response: Response | Promise<Response>) {
  return JSON.parse(await (await response).text());
}

/** The frames of a stream, which must come under HTTP 200 and end with `[DONE]`. */
export async function readFrames(pending: Response | Promise<Response>) {
  const response = await pending;
  if (!response.ok) assert.fail(`HTTP ${response.status}: ${await response.text()}`);
  const events = await Array.fromAsync(readSseData(response));
  assert.equal(events.pop(), "[DONE]");
  return events.map((data) => JSON.parse(data));
}

/** Starts a 2,000-token generation, and resolves once its first tokens are sampled. */
export async function startLongGeneration<Started>(
  upstream: Upstream,
  start: () => Started,
): Promise<[Started, SchedulerRequest]> {
  const previousCall = upstream.calls.at(-1);
  upstream.script = () => LONG_RUNNING_OUTPUT;
  const started = start();
  // The caller awaits `started` later. An unhandled rejection before then would end the whole run.
  Promise.resolve(started).catch(() => {});
  for (let attempt = 0; attempt < 1000; attempt++) {
    const call = upstream.calls.at(-1);
    if (call && call !== previousCall && call.sent > 3) return [started, call];
    await sleep(20);
  }
  assert.fail("The generation did not start within 20 s.");
}

/** Resolves once a long generation stops sampling. Fails if it reaches 500 tokens. */
export async function waitUntilStopped(call: SchedulerRequest): Promise<void> {
  for (let tokenCount = 0; tokenCount < call.sent; await sleep(500)) {
    tokenCount = call.sent;
    assert.ok(tokenCount < 500, "The generation reached 500 tokens without stopping.");
  }
}

/** Runs `action` while one request is running and another is queued. */
export async function withFullQueue(upstream: Upstream, action: () => Promise<void>): Promise<void> {
  const occupySlot = () => readFrames(postGenerate(upstream, { sampling_params: { max_new_tokens: 2000 } }));
  const [running] = await startLongGeneration(upstream, occupySlot);
  const waiting = occupySlot();
  await sleep(500);
  try {
    await action();
  } finally {
    await sendRequest(upstream, "/abort_request", { rid: "", abort_all: true });
    await Promise.all([running, waiting]);
  }
}
