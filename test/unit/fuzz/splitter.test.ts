// test/unit/splitter/properties.test.ts covers plain text without schemas. These tests add edge-case text, schemas and⏎// upstream-parsed deltas.
import * as fc from "fast-check";
import { describe, expect } from "vitest";
import type { Event, ParsedDelta } from "../../../src/core/events.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { ChatDeltaParser } from "../../../src/splitter/chat-delta-parser.ts";
import type { SplitOptions } from "../../../src/splitter/options.ts";
import { Splitter } from "../../../src/splitter/splitter.ts";
import { OutputValidator } from "../../../src/validation/output-validator.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";
import { buildOutputArbitrary } from "../../support/fuzz/outputs.ts";
import { schemaArbitrary } from "../../support/fuzz/schemas.ts";
import { edgeCaseText } from "../../support/fuzz/values.ts";
import { formatEvents } from "../../support/splitter/split.ts";

const options: fc.Arbitrary<SplitOptions> = fc.record({
  start: fc.record({ channel: fc.constantFrom("reasoning", "content"), midText: fc.boolean() }),
  tools: fc.tuple(fc.record({ name: fc.constant("f"), parameters: schemaArbitrary, strict: fc.boolean() })),
  blockedToolNames: fc.subarray(["h", "__proto__"]).map((names) => new Set(names)),
  maxCalls: fc.constantFrom(Number.POSITIVE_INFINITY, 1, 0),
  stop: fc.array(edgeCaseText.filter(Boolean), { maxLength: 1 }),
  constrainedJson: fc.option(fc.record({ values: fc.boolean(), answer: fc.boolean() }), { nil: undefined, freq: 2 }),
});
const finish = fc.constantFrom("stop", "length");

function expectValidEvents(events: Event[], { tools, blockedToolNames, maxCalls }: SplitOptions) {
  const types = events.map(({ type }) => type);
  const names = events.flatMap((event) => (event.type === "call" ? [event.name] : []));
  expect(types.indexOf("finish")).toBe(events.length - 1);
  expect(types.slice(0, types.indexOf("arguments") + 1).join()).toMatch(/^$|call.*arguments$/);
  expect(names.length).toBeLessThanOrEqual(maxCalls);
  expect(names.filter((name) => blockedToolNames.has(name))).toEqual([]);

  // The validator must not throw on these schemas and events.
  const validator = new OutputValidator({ tools, format: undefined, isPrefilled: false });
  for (const event of events) validator.processEvent(event);
  validator.getErrors(false);
}

describe.each([...FAMILIES])("%s", (_, family) => {
  const { dialect } = family;
  const output = buildOutputArbitrary(family);

  const rawCase = fc.tuple(output, options, finish, fc.integer({ min: 1, max: 9 }));
  defineFuzzTest(
    "any output with any schema gives the same events for any chunk size",
    60,
    rawCase,
    ([text, setup, reason, size]) => {
      const [unchunked = [], chunked = []] = [text.length, size].map((step) => {
        const events: Event[] = [];
        const splitter = new Splitter(dialect, setup, (event) => events.push(event));
        for (let offset = 0; offset < text.length; offset += step) splitter.push(text.slice(offset, offset + step));
        splitter.finish(reason);
        return events;
      });
      expectValidEvents(chunked, setup);
      expect(formatEvents(chunked)).toBe(formatEvents(unchunked));
    },
  );

  const deltas = fc.oneof(
    fc.tuple(output),
    fc.tuple(fc.record({ type: fc.constant("reasoning"), text: output })),
    fc.tuple(
      fc.record({ type: fc.constant("call"), name: edgeCaseText }),
      fc.record({ type: fc.constant("arguments"), text: edgeCaseText }),
    ),
  ) as fc.Arbitrary<(string | ParsedDelta)[]>;
  const parsedCase = fc.tuple(fc.array(deltas, { maxLength: 4 }), options, finish);
  defineFuzzTest("an upstream's deltas in any order give valid events", 20, parsedCase, ([steps, setup, reason]) => {
    const events: Event[] = [];
    const splitter = new ChatDeltaParser(dialect, setup, (event) => events.push(event));
    for (const step of steps.flat()) typeof step === "string" ? splitter.push(step) : splitter.pushParsed(step);
    splitter.finish(reason);
    expectValidEvents(events, setup);
  });
});
