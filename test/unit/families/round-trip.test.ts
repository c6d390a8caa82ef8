import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { tryParseJson } from "../../../src/core/json/parse.ts";
import type { AssistantOutput, Family } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { Splitter } from "../../../src/splitter/splitter.ts";
import { buildAssistantMessage, buildTool, buildUserMessage, renderRequest } from "../../support/families/requests.ts";

const tools = [buildTool("search"), buildTool("files.read-all")];

const fragment = fc.constantFrom(
  "word",
  " ",
  "\n",
  "\n\n",
  "<",
  "</",
  "<b>",
  '"',
  "&amp;",
  "\\",
  "東京",
  "😀",
  "1.0",
  "null",
);
const anyText = fc.array(fragment, { maxLength: 6 }).map((list) => list.join(""));
// Whitespace at either end of prose can be framing.
const prose = anyText.map((text) => text.trim());
const value = fc.oneof(
  anyText,
  fc.integer(),
  fc.constantFrom(true, null, 0.5),
  fc.array(anyText),
  fc.record({ anyText }),
);
const calls = fc.record({
  name: fc.constantFrom(...tools.map(({ name }) => name)),
  arguments: fc.dictionary(fc.constantFrom("path", "-i", "a&b", "键", "7"), value).map((args) => JSON.stringify(args)),
});
const turns = fc.record({ reasoning: prose, content: prose, calls: fc.array(calls, { maxLength: 3 }) });

function parseOutput(family: Family, raw: string, thinking: boolean): AssistantOutput {
  const { start } = renderRequest(family, { thinking });
  const turn: AssistantOutput = { reasoning: "", content: "", calls: [] };
  const options = { start, tools, blockedToolNames: new Set<string>(), maxCalls: Number.POSITIVE_INFINITY, stop: [] };
  const splitter = new Splitter(family.dialect, options, (event) => {
    const last = turn.calls.at(-1);
    if (event.type === "reasoning" || event.type === "content") turn[event.type] += event.text;
    if (event.type === "call") turn.calls.push({ name: event.name, arguments: "" });
    if (event.type === "arguments" && last) last.arguments += event.text;
  });
  for (const char of raw) splitter.push(char);
  splitter.finish("stop");
  return {
    ...turn,
    calls: turn.calls.map((call) => ({ ...call, arguments: JSON.stringify(JSON.parse(call.arguments)) })),
  };
}

/** Returns the text that `turn` adds to the prompt as history, without the opening of the next assistant turn. */
function renderAsHistory(family: Family, turn: AssistantOutput, thinking: boolean): string {
  const renderPrompt = (...messages: ReturnType<typeof buildUserMessage>[]) =>
    renderRequest(family, { messages, tools: family.supportsTools ? tools : [], thinking }).segments.join("");
  const callsWithIds = turn.calls.map((call, index) => ({ ...call, id: String(index) }));
  const promptBefore = renderPrompt(buildUserMessage("Go"));
  const promptAfter = renderPrompt(
    buildUserMessage("Go"),
    buildAssistantMessage(turn.content, callsWithIds, turn.reasoning),
  );
  expect(promptAfter.slice(0, promptBefore.length)).toBe(promptBefore);
  const added = promptAfter.slice(promptBefore.length);
  if (!family.template) return added.replace(/(<｜Assistant｜>|<\|open\|>message ).*$/, "");
  const [, suffix = ""] = renderPrompt(buildUserMessage("Go"), buildAssistantMessage("Done")).split("Done");
  return added.slice(0, -suffix.length);
}

/** Untyped markup renders "1" and 1 identically, and these tools have no schema to distinguish them. */
function isRepresentable({ renderAssistantOutput }: Family, { calls }: AssistantOutput): boolean {
  const renderCall = (n: unknown) =>
    renderAssistantOutput(
      { reasoning: "", content: "", calls: [{ name: "f", arguments: JSON.stringify({ n }) }] },
      false,
    );
  const values = calls.flatMap((call) => Object.values(JSON.parse(call.arguments)));
  return (
    renderCall("1") !== renderCall(1) ||
    values.every((argument) => typeof argument !== "string" || tryParseJson(argument) === undefined)
  );
}

describe.each([...FAMILIES])("%s", (_, family) => {
  const familyTurns = turns
    .map((turn) => (family.supportsTools ? turn : { ...turn, calls: [] }))
    .filter((turn) => isRepresentable(family, turn));

  // A template may have one field for both the reasoning and the text that come before a call.
  const pastTurns = familyTurns.filter(
    ({ reasoning, content, calls }) => !(family.template && reasoning && content && calls.length > 0),
  );

  test.each([
    [
      "generated",
      familyTurns,
      (turn: AssistantOutput, thinking: boolean) => family.renderAssistantOutput(turn, thinking),
    ],
    ["as history", pastTurns, (turn: AssistantOutput, thinking: boolean) => renderAsHistory(family, turn, thinking)],
  ])("an assistant turn %s round-trips through the splitter", (_, samples, renderTurn) => {
    fc.assert(
      fc.property(samples, fc.boolean(), (turn, thinking) => {
        const expected = { ...turn, reasoning: thinking ? turn.reasoning : "" };
        expect(parseOutput(family, renderTurn(turn, thinking), thinking)).toEqual(expected);
      }),
      { seed: 2, numRuns: 300 },
    );
  });
});
