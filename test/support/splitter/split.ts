import { expect } from "vitest";
import type { Event } from "../../../src/core/events.ts";
import type { Dialect } from "../../../src/splitter/dialect.ts";
import type { SplitOptions } from "../../../src/splitter/options.ts";
import { Splitter } from "../../../src/splitter/splitter.ts";

export interface SplitterSetup extends Partial<SplitOptions> {
  thinking?: boolean;
  finish?: "stop" | "length";
}

export function createSplitter(dialect: Dialect, { thinking, ...overrides }: SplitterSetup = {}) {
  const events: Event[] = [];
  const options: SplitOptions = {
    start: { channel: thinking ? "reasoning" : "content", midText: false },
    tools: [{ name: "f" }],
    blockedToolNames: new Set(),
    maxCalls: Number.POSITIVE_INFINITY,
    stop: [],
    ...overrides,
  };
  return { splitter: new Splitter(dialect, options, (event) => events.push(event)), events };
}

export function collectEvents(dialect: Dialect, chunks: string[], setup: SplitterSetup = {}) {
  const { splitter, events } = createSplitter(dialect, setup);
  for (const chunk of chunks) splitter.push(chunk);
  splitter.finish(setup.finish ?? "stop");
  return events;
}

/** Formats one line per run of same-type events, in order and without the random ids. */
export function formatEvents(events: Event[]) {
  return events
    .map((event, index) => {
      if (event.type === "call") return `\n«call» ${event.name}`;
      if (event.type === "finish") return `\n«finish» ${event.reason} ${event.stopString}`;
      return events[index - 1]?.type === event.type ? event.text : `\n«${event.type}» ${event.text}`;
    })
    .join("");
}

export function aggregateEvents(events: Event[]) {
  const result = { reasoning: "", content: "", calls: [] as [name: string, json: string][], finish: "" };
  for (const event of events) {
    if (event.type === "call") result.calls.push([event.name, ""]);
    else if (event.type === "arguments") (result.calls.at(-1) as [string, string])[1] += event.text;
    else if (event.type === "finish") result.finish = event.reason;
    else result[event.type] += event.text;
  }
  return result;
}

function splitIntoChunks(text: string, size: number) {
  return Array.from({ length: Math.ceil(text.length / size) }, (_, index) =>
    text.slice(index * size, (index + 1) * size),
  );
}

/** Returns the aggregated result, and asserts that small chunks and a split at every offset give the same events. */
export function splitOutput(dialect: Dialect, text: string, setup: SplitterSetup = {}) {
  const expectedEvents = collectEvents(dialect, [text], setup);
  const twoChunkSplits = Array.from({ length: text.length }, (_, index) => [text.slice(0, index), text.slice(index)]);
  const chunkings = [...[1, 2, 3, 7].map((size) => splitIntoChunks(text, size)), ...twoChunkSplits];
  const transcripts = new Set(chunkings.map((chunks) => formatEvents(collectEvents(dialect, chunks, setup))));
  expect([...transcripts]).toEqual([formatEvents(expectedEvents)]);
  return aggregateEvents(expectedEvents);
}

/** Returns the output and the splitter's state after `text` is pushed, before `finish` is called. */
export function getPartialResult(dialect: Dialect, text: string, setup: SplitterSetup = {}) {
  const { splitter, events } = createSplitter(dialect, setup);
  splitter.push(text);
  return {
    ...aggregateEvents(events),
    hasBufferedText: splitter.hasBufferedText,
    isReasoning: splitter.isReasoning,
    done: splitter.done,
  };
}
