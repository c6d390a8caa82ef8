import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Limits, Price } from "../../../src/config/schema.ts";
import { createEmptyUsage } from "../../../src/core/events.ts";
import { RESERVATION_TTL_MS, type ReserveRequest } from "../../../src/tenants/ledger-messages.ts";
import { getMonth, RateLimiter } from "../../../src/tenants/rate-limiter.ts";
import { computeUsageCounts, formatDay } from "../../../src/tenants/usage-counts.ts";

const RUNS = { seed: 20270105, numRuns: 300 };
const FEBRUARY = Date.UTC(2027, 1);
/** USD per million tokens: 1,000 tokens cost $1. */
const HIGH_PRICE = { input: 1000, output: 1000 };

/** Creates a rate limiter with a manual clock, and storage that survives `restart`. */
function createTenant(limits: Limits, price: Price = HIGH_PRICE, now = Date.UTC(2027, 0, 15, 0, 0, 30, 500)) {
  const spentByMonth = new Map<string, number>();
  const storage = {
    buckets: new Map(),
    reservations: new Map(),
    getSpentNanoUsd: (month: string) => spentByMonth.get(month) ?? 0,
  };
  let limiter = new RateLimiter(storage);
  return {
    now,
    spentByMonth,
    storage,
    restart() {
      limiter = new RateLimiter(storage);
    },
    reserve(id: string, promptTokens: number, outputTokens: number, overrides: Partial<ReserveRequest> = {}) {
      return limiter.reserve(
        { id, action: "reserve", limits, price, promptTokens, outputTokens, ...overrides },
        this.now,
      );
    },
    renew(id: string, outputTokens: number) {
      return this.reserve(id, 0, outputTokens, { action: "renew" });
    },
    commitUsage(promptTokens: number, completionTokens: number, released: string[] = [], startedAt?: number) {
      const day = formatDay(startedAt ?? this.now);
      const counts = computeUsageCounts({ ...createEmptyUsage(), promptTokens, completionTokens }, price);
      spentByMonth.set(getMonth(day), storage.getSpentNanoUsd(getMonth(day)) + counts.nanoUsd);
      const rows = [{ day, keyId: "key", model: "model", version: "a", ...counts }];
      limiter.commitUsage({ rows, released, limited: true }, this.now);
    },
  };
}

describe("for any traffic", () => {
  const limits = fc.record(
    {
      requestsPerMinute: fc.integer({ min: 1, max: 20 }),
      tokensPerMinute: fc.integer({ min: 1, max: 20_000 }),
      concurrency: fc.integer({ min: 1, max: 8 }),
      monthlyUsd: fc.integer({ min: 0, max: 300 }).map((units) => units / 100_000),
    },
    { requiredKeys: [] },
  );
  const step = fc.record({
    action: fc.constantFrom("start", "start", "start", "renew", "renew", "end", "restart"),
    elapsedMs: fc.oneof({ arbitrary: fc.nat(50), weight: 3 }, fc.nat(25_000)),
    prompt: fc.nat(600),
    output: fc.integer({ min: 1, max: 9000 }),
    requestIndex: fc.nat(20),
    usedFraction: fc.constantFrom(0, 0.3, 1, 1),
  });
  const traffic = fc.array(step, { maxLength: 80, size: "max" });
  const PRICE = { input: 0.07, output: 0.29 };

  test("the rate limits, the concurrency limit and the monthly budget are never exceeded", () => {
    const rejectionMessages = new Set<string>();
    const property = fc.property(limits, traffic, (limits, steps) => {
      const tenant = createTenant(limits, PRICE, FEBRUARY - 90_000);
      const usageLog: { timestamp: number; requests: number; tokens: number }[] = [];
      let inFlight: {
        id: string;
        startedAt: number;
        renewedAt: number;
        prompt: number;
        remainingTokens: number;
        reservedTokens: number;
      }[] = [];
      for (const [index, { action, elapsedMs, prompt, output, requestIndex, usedFraction }] of steps.entries()) {
        tenant.now += elapsedMs;
        inFlight = inFlight.filter(({ renewedAt }) => tenant.now - renewedAt < RESERVATION_TTL_MS);
        const request = inFlight[requestIndex % inFlight.length];
        if (action === "restart") tenant.restart();
        else if (action === "start") {
          const id = `request${index}`;
          const { rejection, outputTokens: reservedTokens } = tenant.reserve(id, prompt, output);
          if (rejection) rejectionMessages.add(rejection.message.replace(/[\d.]+/g, ""));
          else {
            expect(reservedTokens).toBeGreaterThan(0);
            inFlight.push({
              id,
              startedAt: tenant.now,
              renewedAt: tenant.now,
              prompt,
              remainingTokens: output,
              reservedTokens,
            });
            usageLog.push({ timestamp: tenant.now, requests: 1, tokens: 0 });
          }
        } else if (request) {
          const generatedTokens = Math.floor(request.reservedTokens * usedFraction);
          request.remainingTokens -= generatedTokens;
          const isFinished = action === "end" || request.remainingTokens === 0;
          tenant.commitUsage(request.prompt, generatedTokens, isFinished ? [request.id] : [], request.startedAt);
          usageLog.push({ timestamp: tenant.now, requests: 0, tokens: request.prompt + generatedTokens });
          if (isFinished) inFlight = inFlight.filter((other) => other !== request);
          else {
            const { rejection, outputTokens: reservedTokens } = tenant.renew(request.id, request.remainingTokens);
            expect(rejection).toBeUndefined();
            Object.assign(request, { prompt: 0, renewedAt: tenant.now, reservedTokens });
          }
        }
        const lastMinute = usageLog.filter(({ timestamp }) => tenant.now - timestamp < 60_000);
        const sumUsage = (unit: "requests" | "tokens") => lastMinute.reduce((total, entry) => total + entry[unit], 0);
        expect(sumUsage("requests")).toBeLessThanOrEqual(limits.requestsPerMinute ?? Infinity);
        expect(sumUsage("tokens")).toBeLessThanOrEqual(limits.tokensPerMinute ?? Infinity);
        expect(inFlight.length).toBeLessThanOrEqual(limits.concurrency ?? Infinity);
        expect(Math.max(0, ...tenant.spentByMonth.values())).toBeLessThanOrEqual(
          Math.round((limits.monthlyUsd ?? Infinity) * 1e9),
        );
      }
    });
    fc.assert(property, RUNS);
    // The generated traffic caused every kind of rejection.
    expect(rejectionMessages.size).toBe(6);
  });

  test("a rejected request is admitted after its retry-after, and not a second earlier", () => {
    let rejectedCount = 0;
    const property = fc.property(traffic, (steps) => {
      const tenant = createTenant({ requestsPerMinute: 8, tokensPerMinute: 3000 });
      for (const [index, { elapsedMs, prompt }] of steps.entries()) {
        tenant.now += elapsedMs;
        const id = `request${index}`;
        const seconds = tenant.reserve(id, prompt, 100).rejection?.retryAfterSeconds;
        if (seconds !== undefined) {
          rejectedCount++;
          expect(seconds).toBeLessThanOrEqual(60);
          tenant.now += (seconds - 1) * 1000;
          expect(tenant.reserve(id, prompt, 100).rejection).toBeDefined();
          tenant.now += 1000;
          expect(tenant.reserve(id, prompt, 100).rejection).toBeUndefined();
        }
        tenant.commitUsage(prompt, 100, [id]);
      }
    });
    fc.assert(property, RUNS);
    expect(rejectedCount).toBeGreaterThan(100);
  });
});

describe("a reservation", () => {
  test.each<[Limits, number, number]>([
    [{ concurrency: 1 }, 50_000, 50_000],
    [{ tokensPerMinute: 1_000_000 }, 50_000, 4096],
    [{ tokensPerMinute: 1_000_000 }, 10, 10],
    [{ tokensPerMinute: 16_000 }, 50_000, 1000],
    [{ tokensPerMinute: 1000 }, 50_000, 256],
    [{ tokensPerMinute: 100 }, 50_000, 90],
    [{ monthlyUsd: 32 }, 50_000, 2000],
    [{ monthlyUsd: 0.1 }, 50_000, 90],
  ])("under %j, for %i requested tokens, is %i tokens", (limits, requestedTokens, reservedTokens) => {
    expect(createTenant(limits).reserve("a", 10, requestedTokens).outputTokens).toBe(reservedTokens);
  });

  test("expires unless it is renewed, and a renewal restores it", () => {
    const tenant = createTenant({ concurrency: 1 });
    tenant.reserve("a", 1, 1);
    tenant.now += RESERVATION_TTL_MS - 1;
    tenant.renew("a", 1);
    tenant.now += RESERVATION_TTL_MS - 1;
    tenant.restart();
    expect(tenant.reserve("b", 1, 1)).toMatchObject({ rejection: { kind: "rate-limited" }, isBlockedByInFlight: true });
    tenant.now += 1;
    expect(tenant.reserve("b", 1, 1).rejection).toBeUndefined();
    tenant.commitUsage(1, 1, ["b"]);
    tenant.renew("a", 1);
    expect(tenant.reserve("c", 1, 1).rejection).toBeDefined();
  });

  test.each(["reserve", "renew"])("is not created by a request that arrives after its release (%s)", (action) => {
    const tenant = createTenant({ concurrency: 1 });
    tenant.commitUsage(0, 0, ["late"]);
    tenant.restart();
    tenant.reserve("late", 1, 1, { action });
    expect(tenant.reserve("next", 1, 1).rejection).toBeUndefined();
    tenant.now += RESERVATION_TTL_MS;
    tenant.reserve("last", 1, 1);
    expect([...tenant.storage.reservations.keys()]).toEqual(["last"]);
  });
});

describe("the sliding window", () => {
  test("rejects a prompt that can never fit, without a retry", () => {
    const { rejection } = createTenant({ tokensPerMinute: 100 }).reserve("a", 100, 1);
    expect(rejection).toMatchObject({ kind: "rate-limited", shouldRetry: false });
    expect(rejection?.message).toContain("can never fit");
  });

  test("gains no capacity from refunded output tokens", () => {
    const tenant = createTenant({ tokensPerMinute: 200 });
    tenant.commitUsage(0, 150);
    tenant.now += 30_000;
    tenant.commitUsage(0, -150);
    tenant.now += 30_000;
    expect(tenant.reserve("a", 0, 10).headers["x-ratelimit-remaining-tokens"]).toBe("190");
  });
});

describe("the budget", () => {
  test("is exhausted only when it cannot cover the prompt and one token, and then until the next month", () => {
    const tenant = createTenant({ monthlyUsd: 1 }, HIGH_PRICE, FEBRUARY - 5000);
    tenant.commitUsage(0, 990);
    expect(tenant.reserve("a", 10, 50).rejection).toMatchObject({ kind: "quota-spent", retryAfterSeconds: 5 });
    expect(tenant.reserve("a", 9, 50)).toMatchObject({ outputTokens: 1, affordableTokens: 1 });
    expect(tenant.reserve("b", 9, 50).rejection?.kind).toBe("rate-limited");
    tenant.now = FEBRUARY;
    expect(tenant.reserve("b", 10, 50)).toMatchObject({ outputTokens: 50, affordableTokens: undefined });
  });

  test("reports to a renewal whether waiting can free any tokens", () => {
    const tenant = createTenant({ monthlyUsd: 0.3 });
    tenant.reserve("a", 100, 200);
    expect(tenant.renew("b", 1000)).toMatchObject({ outputTokens: 0, affordableTokens: 300 });
    tenant.commitUsage(100, 200, ["a"]);
    expect(tenant.renew("b", 1000)).toMatchObject({ outputTokens: 0, affordableTokens: 0 });
  });

  test("admits a free model when it is exhausted", () => {
    const tenant = createTenant({ monthlyUsd: 1 });
    tenant.commitUsage(0, 1001);
    expect(tenant.reserve("a", 10, 9000, { price: { input: 0, output: 0 } }).outputTokens).toBe(9000);
  });
});
