import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { RunningGateway, UsageTotals } from "../gateways/target.ts";
import type { FailoverTarget } from "./gateways.ts";
import { buildExpectedOutput } from "./questions.ts";
import { type Region, startRegion } from "./region.ts";
import { openStream, type ReceivedResponse } from "./stream.ts";

export const STREAM_COUNT = 200;
export const LATE_STREAM_COUNT = 10;
const STAGGER_MS = 5;
const POLL_MS = 20;

export interface FailoverResult {
  /** Responses that the primary region was generating when it was killed. */
  openAtKill: number;
  completed: number;
  sameText: number;
  sameUsage: number;
  /** Undefined for a gateway without usage metering. */
  isMeteredSame?: boolean;
  /** `maxGapMs` of each completed stream. */
  maxGapsMs: number[];
  baselineMaxGapsMs: number[];
  /** Completed streams that started after the kill. They verify that the fallback is configured. */
  lateCompleted: number;
}

/** Sends the same requests twice: once as a baseline, and once with the primary region killed halfway through. */
export async function runFailoverExperiment(target: FailoverTarget): Promise<FailoverResult> {
  const apiKey = randomUUID();
  const [primary, fallback] = await Promise.all([startRegion(apiKey), startRegion(apiKey)]);
  let gateway: RunningGateway | undefined;
  try {
    gateway = await target.start(primary, fallback);
    return await compareWithBaseline(gateway, primary);
  } finally {
    await Promise.all([primary.kill(), fallback.kill()]);
    await gateway?.stop();
  }
}

async function compareWithBaseline(gateway: RunningGateway, primary: Region): Promise<FailoverResult> {
  const baseline = await (await openStreams(gateway, STREAM_COUNT)).ended;
  if (!baseline.every(isExpectedResponse))
    throw new Error("A baseline response, with both regions up, differs from the expected output.");
  const usageAfterBaseline = await gateway.getUsage?.();

  const running = await openStreams(gateway, STREAM_COUNT);
  let hasEnded = false;
  void running.ended.then(() => (hasEnded = true));
  while (!hasEnded && sumTextLength(running.heard) < sumTextLength(baseline) / 2) await sleep(POLL_MS);
  const openAtKill = await primary.countOpenResponses();
  await primary.kill();
  const interrupted = await running.ended;
  const usageAfterKill = await gateway.getUsage?.();
  const late = await (await openStreams(gateway, LATE_STREAM_COUNT)).ended;

  const countMatching = (...keys: (keyof ReceivedResponse)[]): number =>
    interrupted.filter((received, index) =>
      keys.every((key) => isDeepStrictEqual(received[key], baseline[index]?.[key])),
    ).length;
  const completed = interrupted.filter(({ finishReason }) => finishReason === "stop");
  return {
    openAtKill,
    completed: completed.length,
    sameText: countMatching("reasoning", "content"),
    sameUsage: countMatching("usage"),
    isMeteredSame: usageAfterBaseline && isDeepStrictEqual(usageAfterKill, doubleUsage(usageAfterBaseline)),
    maxGapsMs: completed.map(({ maxGapMs }) => maxGapMs),
    baselineMaxGapsMs: baseline.map(({ maxGapMs }) => maxGapMs),
    lateCompleted: late.filter(isExpectedResponse).length,
  };
}

async function openStreams(
  gateway: RunningGateway,
  count: number,
): Promise<{ heard: ReceivedResponse[]; ended: Promise<ReceivedResponse[]> }> {
  const streams: ReturnType<typeof openStream>[] = [];
  for (let questionNumber = 1; questionNumber <= count; questionNumber++) {
    streams.push(openStream(gateway, questionNumber));
    await sleep(STAGGER_MS);
  }
  const received = streams.map((stream) => stream.heard);
  return { heard: received, ended: Promise.all(streams.map(({ ended }) => ended)).then(() => received) };
}

/** Compares the concatenation, because a pass-through gateway returns the reasoning as content. */
function isExpectedResponse({ reasoning, content, usage, finishReason }: ReceivedResponse, index: number): boolean {
  const expected = buildExpectedOutput(index + 1);
  return (
    finishReason === "stop" && usage !== undefined && reasoning + content === expected.reasoning + expected.content
  );
}

function sumTextLength(responses: ReceivedResponse[]): number {
  return responses.reduce((sum, { reasoning, content }) => sum + reasoning.length + content.length, 0);
}

function doubleUsage(usage: UsageTotals): UsageTotals {
  return Object.fromEntries(Object.entries(usage).map(([name, count]) => [name, 2 * count]));
}
