import { expect, it } from "vitest";
import type { Conversation } from "../../../src/core/conversation.ts";
import { computeAffinityKey } from "../../../src/routing/affinity-key.ts";

const buildMessage = (role: string, text: string) => ({ role, parts: [{ type: "text", text }] });

function computeKey(
  messages: object[],
  { headers = {} as Record<string, string>, cacheKey = "", tenant = "acme" } = {},
) {
  return computeAffinityKey((name) => headers[name], { messages, cacheKey } as Conversation, tenant);
}

it("is the same in every turn, and differs by first turn and by tenant", () => {
  const firstTurn = [buildMessage("system", "Be brief."), buildMessage("user", "Hi")];
  expect(computeKey([...firstTurn, buildMessage("assistant", "Yes?"), buildMessage("user", "More")])).toBe(
    computeKey(firstTurn),
  );
  const otherKeys = [
    computeKey(firstTurn, { tenant: "other" }),
    computeKey(firstTurn.slice(1)),
    computeKey([buildMessage("system", "Be brief.Hi")]),
  ];
  expect(new Set([computeKey(firstTurn), ...otherKeys]).size).toBe(4);
});

it("uses the first header that is set, then the cache key, regardless of the messages", () => {
  const headerNames = ["x-session-id", "x-session-affinity", "session-id", "x-claude-code-session-id"];
  const computeFromCacheKey = (cacheKey: string) => computeKey([buildMessage("user", "Another")], { cacheKey });
  for (let firstIndex = 0; firstIndex <= headerNames.length; firstIndex++) {
    const headers = Object.fromEntries(headerNames.map((name, index) => [name, index < firstIndex ? "" : name]));
    expect(computeKey([buildMessage("user", "Hi")], { headers, cacheKey: "k" })).toBe(
      computeFromCacheKey(headerNames[firstIndex] ?? "k"),
    );
  }
});

it("depends on every character of a long prompt", () => {
  const computeWithChangeAt = (index: number) =>
    computeKey([buildMessage("system", `${"a".repeat(index)}b`.padEnd(5001, "a"))]);
  expect(new Set(Array.from({ length: 5001 }, (_, index) => computeWithChangeAt(index))).size).toBe(5001);
});

it("has 53 uniformly distributed bits, also for sequential session ids", () => {
  const keys = Array.from({ length: 20_000 }, (_, index) => computeKey([], { cacheKey: String(index) }));
  expect(new Set(keys.filter(Number.isSafeInteger)).size).toBe(keys.length);
  for (let bit = 0; bit < 53; bit++) {
    const setCount = keys.filter((key) => Math.floor(key / 2 ** bit) % 2).length;
    expect(Math.abs(setCount / keys.length - 0.5)).toBeLessThan(0.015);
  }
});
