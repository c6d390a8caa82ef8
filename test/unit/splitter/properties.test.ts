import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { Family } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { aggregateEvents, collectEvents, createSplitter, formatEvents } from "../../support/splitter/split.ts";

const RUNS = { seed: 20270104, numRuns: 400 };

const word = fc.constantFrom("a", "b", "ab", " ", "\n", "\n\n", "<", ">", '"', "\\", "{", "}", "1", "😀", "😁", "想");
const prose = fc.array(word, { maxLength: 6 }).map((words) => words.join(""));
const call = fc.record({
  name: fc.constantFrom("f", "g"),
  arguments: fc
    .dictionary(fc.constantFrom("x", "y"), fc.oneof(prose, fc.integer(), fc.array(prose, { maxLength: 2 })))
    .map((values) => JSON.stringify(values)),
});
const turn = fc.record({ reasoning: prose, content: prose, calls: fc.array(call, { maxLength: 2 }) });

const setup = fc.record({
  thinking: fc.boolean(),
  finish: fc.constantFrom("stop", "length"),
  tools: fc.oneof({ arbitrary: fc.constant([{ name: "f" }]), weight: 5 }, fc.constant([])),
  stop: fc.oneof(fc.constant([]), fc.array(prose, { maxLength: 3 })),
  maxCalls: fc.constantFrom(1, 9),
});
const chunkSizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 8 });

function splitIntoChunks(text: string, lengths: number[]) {
  const chunks: string[] = [];
  for (let offset = 0; offset < text.length; offset += (chunks.at(-1) as string).length) {
    chunks.push(text.slice(offset, offset + (lengths[chunks.length % lengths.length] as number)));
  }
  return chunks;
}

function buildOutputArbitraries({ dialect, renderAssistantOutput }: Family) {
  const wellFormed = fc.tuple(turn, fc.boolean()).map(([output, thinking]) => renderAssistantOutput(output, thinking));
  const sample = renderAssistantOutput(
    { reasoning: "r", content: "c", calls: [{ name: "f", arguments: '{"x": "v", "y": 1}' }] },
    true,
  );
  const markers = [...dialect.markers, ...(dialect.leading ? [dialect.leading] : [])].flatMap((marker) => [
    ...marker.literals,
    ...("header" in marker ? [...marker.header.ends, ...(marker.header.lookaheads ?? [])] : []),
  ]);
  const fragment = fc.oneof(
    word,
    fc.constantFrom(...markers, ...dialect.endTokens),
    fc.constantFrom(
      ...sample.split(new RegExp(`(?=${markers.map((marker) => marker.replace(/[|[\]{}]/g, "\\$&")).join("|")})`)),
    ),
  );
  const spliceText = (text: string, offset: number, deleteCount: number, inserted: string) =>
    [...text].toSpliced(offset % (text.length + 1), deleteCount, inserted).join("");
  return {
    "well-formed": wellFormed,
    truncated: fc.tuple(wellFormed, fc.nat()).map(([text, offset]) => spliceText(text, offset, text.length, "")),
    mutated: fc.tuple(wellFormed, fc.nat(), fc.nat(20), fragment).map((edit) => spliceText(...edit)),
    "random marker": fc.array(fragment, { maxLength: 40, size: "max" }).map((fragments) => fragments.join("")),
  };
}

describe.each([...FAMILIES])("%s", (_name, family) => {
  const { dialect } = family;

  describe.each(Object.entries(buildOutputArbitraries(family)))("%s output", (_, output) => {
    test("gives the same valid events under any chunking", () => {
      const property = fc.property(output, setup, chunkSizes, (text, options, lengths) => {
        const events = collectEvents(dialect, splitIntoChunks(text, lengths), options);
        expect(formatEvents(events)).toBe(formatEvents(collectEvents(dialect, [text], options)));
        expect(events.findIndex(({ type }) => type === "finish")).toBe(events.length - 1);
        events.forEach((event, index) => {
          if ("text" in event) expect(event.text !== "" && event.text.isWellFormed()).toBe(true);
          if (event.type === "arguments") expect(["call", "arguments"]).toContain(events[index - 1]?.type);
        });
      });
      fc.assert(property, RUNS);
    });

    test("never retracts an event, and finishing adds text only if some was buffered", () => {
      const property = fc.property(output, setup, fc.nat(), (text, options, offset) => {
        const { splitter, events } = createSplitter(dialect, options);
        splitter.push(text.slice(0, offset % (text.length + 1)));
        const [emitted, hadBufferedText] = [[...events], splitter.hasBufferedText];
        expect(formatEvents(collectEvents(dialect, [text], options)).startsWith(formatEvents(emitted))).toBe(true);
        splitter.finish("length");
        if (!hadBufferedText) expect(events.slice(emitted.length).filter(({ type }) => type !== "finish")).toEqual([]);
      });
      fc.assert(property, RUNS);
    });
  });

  test("a call that is truncated at any offset is either complete or invalid JSON", () => {
    const property = fc.property(call, fc.nat(), (toolCall, offset) => {
      const text = family.renderAssistantOutput({ reasoning: "", content: "", calls: [toolCall] }, false);
      const [completeCall] = aggregateEvents(collectEvents(dialect, [text])).calls;
      for (const [, json] of aggregateEvents(
        collectEvents(dialect, [text.slice(0, offset % text.length)], { finish: "length" }),
      ).calls) {
        if (json !== completeCall?.[1]) expect(() => JSON.parse(json)).toThrow(SyntaxError);
      }
    });
    fc.assert(property, RUNS);
  });

  test("content ends at the first offset where any stop string starts", () => {
    const buildLetterArbitrary = (maxLength: number) =>
      fc.string({ unit: fc.constantFrom("a", "b"), minLength: 1, maxLength });
    const property = fc.property(
      buildLetterArbitrary(12),
      fc.array(buildLetterArbitrary(5), { maxLength: 4 }),
      chunkSizes,
      (content, stop, lengths) => {
        const text = family.renderAssistantOutput({ reasoning: "", content, calls: [] }, false);
        const end = Math.min(...stop.map((string) => content.indexOf(string)).filter((offset) => offset >= 0));
        expect(aggregateEvents(collectEvents(dialect, splitIntoChunks(text, lengths), { stop })).content).toBe(
          content.slice(0, end),
        );
      },
    );
    fc.assert(property, RUNS);
  });
});
