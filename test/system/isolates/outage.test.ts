import { expect, test } from "vitest";
import { MODEL, useMultiIsolateGateway } from "../../support/isolates/multi-isolate-gateway.ts";
import { advanceClock } from "../../support/worker/clock.ts";

const gateway = await useMultiIsolateGateway({
  unlimited: {},
  rateLimited: { limits: { requestsPerMinute: 10_000 } },
  budgeted: { limits: { monthlyUsd: 100 } },
});
type Name = keyof typeof gateway.clients;
/** Longer than the TTL of an isolate's caches. */
const OUTAGE_MS = 11_000;

test("warm isolates serve through an outage, budgets fail closed, and the usage arrives afterwards", async () => {
  const createEmptyUsage = () => ({ requests: 0, promptTokens: 0, completionTokens: 0 });
  const served = { unlimited: createEmptyUsage(), rateLimited: createEmptyUsage(), budgeted: createEmptyUsage() };
  const sendToAllIsolates = (name: Name, status: number) =>
    Promise.all(
      gateway.clients[name].map(async (client) => {
        const response = await client.post({ model: MODEL });
        const { usage } = await response.json();
        expect(response.status, name).toBe(status);
        if (!usage) return expect(response.headers.get("retry-after")).toMatch(/^\d+$/);
        served[name].requests++;
        served[name].promptTokens += usage.prompt_tokens;
        served[name].completionTokens += usage.completion_tokens;
      }),
    );
  const sendForAllTenants = (budgetStatus: number) =>
    Promise.all([
      sendToAllIsolates("unlimited", 200),
      sendToAllIsolates("rateLimited", 200),
      sendToAllIsolates("budgeted", budgetStatus),
    ]);

  await sendForAllTenants(200);
  await gateway.setFaults({ fail: 1 });
  for (let elapsedMs = 0; elapsedMs < OUTAGE_MS; elapsedMs += 500) {
    await sendForAllTenants(503);
    await advanceClock(gateway.urls, 500);
  }
  await sendForAllTenants(503);

  // No request follows, so the isolates must flush from their own timers.
  await gateway.setFaults({});
  for (const name of Object.keys(served) as Name[]) {
    await expect.poll(() => gateway.getUsage(name), { timeout: 15_000, interval: 250 }).toMatchObject(served[name]);
  }
  await sendForAllTenants(200);
});
