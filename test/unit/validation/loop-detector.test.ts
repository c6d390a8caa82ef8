import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LoopDetector } from "../../../src/validation/loop-detector.ts";

const RUNS = { seed: 20270105, numRuns: 100 };
const joinRows = (count: number, buildRow: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => buildRow(index)).join("");
const buildProse = (length: number) => joinRows(length, (index) => `w${index} `).slice(0, length);

/** Returns the number of characters pushed when a loop is first detected, or Infinity. */
function getDetectionOffset(text: string, chunkSize = 1) {
  const detector = new LoopDetector();
  for (let offset = 0; offset < text.length; ) {
    const chunk = text.slice(offset, offset + chunkSize);
    offset += chunk.length;
    if (detector.push(chunk)) return offset;
  }
  return Number.POSITIVE_INFINITY;
}

test("a short loop of words is detected within 2,560 characters, wherever it starts", () => {
  const unit = fc.string({ unit: "binary", maxLength: 200 }).map((text) => `${text}好`);
  const property = fc.property(fc.nat(20_000), unit, (start, unit) => {
    expect(getDetectionOffset(buildProse(start) + unit.repeat(3000 / unit.length + 1)) - start).toBeLessThanOrEqual(
      2560,
    );
  });
  fc.assert(property, RUNS);
});

test("a repeated paragraph is detected within ten repeats, even if it has internal repetition", () => {
  const property = fc.property(fc.nat(5000), fc.integer({ min: 513, max: 4096 }), fc.nat(400), (start, length, run) => {
    const paragraph = "ab".repeat(run / 2) + buildProse(length).slice(0, length - run);
    expect(getDetectionOffset(buildProse(start) + paragraph.repeat(11)) - start).toBeLessThanOrEqual(10 * length);
  });
  fc.assert(property, RUNS);
});

test("a loop is detected in the chunk that contains the same character, for any chunk size", () => {
  const run = fc.tuple(fc.stringMatching(/^[ab0 ]{1,9}$/), fc.nat(1500)).map(([unit, count]) => unit.repeat(count));
  const property = fc.property(fc.array(run, { maxLength: 5 }), fc.integer({ min: 2, max: 5000 }), (runs, size) => {
    const text = runs.join("");
    const offset = getDetectionOffset(text);
    const expected = Number.isFinite(offset) ? Math.min(text.length, Math.ceil(offset / size) * size) : offset;
    expect(getDetectionOffset(text, size)).toBe(expected);
  });
  fc.assert(property, RUNS);
});

test("text with one different character in every 2,000 is not a short loop", () => {
  const text = joinRows(30, (index) => `${"again ".repeat(333)}${String.fromCharCode(0x4e00 + index)}`);
  expect(getDetectionOffset(text)).toBe(Number.POSITIVE_INFINITY);
});

test.each([
  ["numbered rows", joinRows(3000, (index) => `Row ${index}: 0 0 0 0. `)],
  ["a table", joinRows(3000, (index) => `| ${index} | none | none | none |\n`)],
  ["a grid of zeros", `[${"0, ".repeat(29)}0],\n`.repeat(60)],
  ["a passage written three times", buildProse(3000).repeat(3)],
])("not a loop: %s", (_, text) => {
  expect(getDetectionOffset(text)).toBe(Number.POSITIVE_INFINITY);
});

test("a loop without letters is detected later, and a detection is permanent", () => {
  expect(getDetectionOffset("!".repeat(20_000))).toBe(8192);
  const detector = new LoopDetector();
  expect([detector.push("ha".repeat(1024)), detector.push(buildProse(20_000))]).toEqual([true, true]);
});
