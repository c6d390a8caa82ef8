import { expect } from "vitest";

/** Waits until `log` has exactly one line for `requestId`, and returns it parsed. */
export async function waitForLogLine(log: string[], requestId: string) {
  const findLines = () => log.filter((line) => line.includes(requestId));
  await expect.poll(findLines).toHaveLength(1);
  return JSON.parse(findLines()[0]);
}
