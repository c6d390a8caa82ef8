export const CLOCK_PATH = "/test/clock";

/**
 * Moves `Date.now()` forward in the isolates at `urls`. Timers and Durable Object alarms stay on real time,
 * so an alarm that such an isolate sets afterwards fires `durationMs` late.
 */
export async function advanceClock(urls: string[], durationMs: number) {
  for (const url of urls) {
    const { status } = await fetch(`${url}${CLOCK_PATH}?advanceMs=${durationMs}`, { method: "POST" });
    if (status !== 204) throw new Error(`The Worker at ${url} has no clock route: status ${status}`);
  }
}
