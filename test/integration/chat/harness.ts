import { vi } from "vitest";
import type { RecordedCall } from "../../../src/simulator/simulator.ts";

const STABLE_POLL_COUNT = 5;

export function* generateEndlessOutput(buildToken: (index: number) => string) {
  for (let index = 0; ; index++) yield buildToken(index);
}

/** Waits until `call.sent` is unchanged for `STABLE_POLL_COUNT` consecutive polls. */
export async function waitForBackpressure(call: RecordedCall) {
  const sentCounts: number[] = [];
  await vi.waitUntil(
    () => {
      sentCounts.push(call.sent);
      return sentCounts.at(-1 - STABLE_POLL_COUNT) === call.sent;
    },
    { timeout: 30_000 },
  );
}
