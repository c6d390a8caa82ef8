import { describe, expect, test } from "vitest";
import type { AssistantOutput } from "../../../src/families/family.ts";
import { getFamily } from "../../../src/families/registry.ts";
import { renderRequest } from "../../support/families/requests.ts";
import { toolFamilies } from "../../support/families.ts";
import {
  aggregateEvents,
  collectEvents,
  createSplitter,
  getPartialResult,
  type SplitterSetup,
  splitOutput,
} from "../../support/splitter/split.ts";
import { buildResult, TRUNCATED } from "./shorthand.ts";

const properties = { city: { type: "string" }, days: { type: "integer" } };
const tools = [{ name: "forecast", parameters: { properties } }];
const JSON_TEXT = '{"city": "007", "days": 18014398509481985}';
const buildCall = (json = JSON_TEXT, name = "forecast") => ({ name, arguments: json });
const CALL = ["forecast", JSON_TEXT];

describe.each(toolFamilies)("%s", (name) => {
  const { dialect, renderAssistantOutput } = getFamily(name);
  const setup: SplitterSetup = { tools, start: renderRequest(getFamily(name), { thinking: true }).start };
  const renderOutput = (turn: Partial<AssistantOutput>) =>
    renderAssistantOutput({ reasoning: "Why", content: "", calls: [], ...turn }, true);
  const splitText = (text: string, overrides?: SplitterSetup) => splitOutput(dialect, text, { ...setup, ...overrides });
  const buildExpected = (fields: Parameters<typeof buildResult>[0]) => buildResult({ reasoning: "Why", ...fields });
  const text = renderOutput({ content: "So", calls: [buildCall()] });
  const getTextThrough = (part: string) => text.slice(0, text.indexOf(part) + part.length);

  test.each(["", ...dialect.endTokens])("correct output that ends with %j has no parse errors", (end) => {
    const calls = [buildCall(), buildCall("{}"), buildCall(JSON_TEXT, "unknown")];
    for (const turn of [{ content: "So" }, { calls }, { content: "So", calls }]) {
      const { splitter } = createSplitter(dialect, setup);
      splitter.push(renderOutput(turn) + end);
      splitter.finish("stop");
      expect([...splitter.faults]).toEqual([]);
    }
  });

  test("identical calls are all kept, an unknown name is forwarded, and an empty one is dropped", () => {
    const calls = [buildCall(), buildCall(JSON_TEXT, ""), buildCall(), buildCall("{}", "a.b-c")];
    expect(splitText(renderOutput({ calls }))).toEqual(buildExpected({ calls: [CALL, CALL, ["a.b-c", "{}"]] }));
  });

  test("a string argument streams", () => {
    expect(getPartialResult(dialect, getTextThrough("00"), setup).calls).toEqual([["forecast", '{"city": "00']]);
  });

  test("markers, entities and whitespace in an argument are data", () => {
    const markers = dialect.markers.flatMap(({ literals }) => literals);
    const city = `\n ${[...markers, ...dialect.endTokens].join(" ")} &amp; "\\ \n`;
    const [[, json] = []] = aggregateEvents(
      collectEvents(dialect, [...renderOutput({ calls: [buildCall(JSON.stringify({ city }))] })], setup),
    ).calls;
    expect(JSON.parse(json as string)).toEqual({ city });
  });

  test("truncation inside the name leaves no call and no markup", () => {
    expect(splitText(getTextThrough("forec"), TRUNCATED)).toEqual(buildExpected({ content: "So", finish: "length" }));
    expect(splitText(getTextThrough("forec"))).toEqual(buildExpected({ content: "So" }));
  });

  test.each(["length", "stop"] as const)("ended by %s inside a value, the call is left open", (finish) => {
    expect(splitText(getTextThrough("00"), { finish }).calls).toEqual([["forecast", '{"city": "00']]);
  });

  test("after truncation anywhere past the start of the name, no markup reaches the content", () => {
    for (let end = getTextThrough("forec").length; end <= text.length; end++) {
      const events = collectEvents(dialect, [text.slice(0, end)], { ...setup, ...TRUNCATED });
      // After a complete call, a marker prefix is ordinary text.
      expect(aggregateEvents(events).content).toMatch(/^So(?:<[^>]*)?$/);
    }
  });

  test("with maxCalls 0, calls are discarded", () => {
    expect(splitText(text, { maxCalls: 0 })).toEqual(buildExpected({ content: "So" }));
  });

  test("with no tools, calls are text, or discarded where newlines are not framing", () => {
    const content = dialect.framingNewlines ? text.slice(text.indexOf("So")) : "So";
    expect(splitText(text, { tools: [] })).toEqual(buildExpected({ content }));
  });

  test("stop strings match only content", () => {
    expect(splitText(text, { stop: ["Why", "007", "forecast", "<"] })).toEqual(
      buildExpected({ content: "So", calls: [CALL] }),
    );
    expect(splitText(text, { stop: ["o"] })).toEqual(buildExpected({ content: "S" }));
  });
});
