import { expect, test } from "vitest";
import { EFFORT_LEVELS } from "../../../src/core/effort.ts";
import { FAMILIES, getFamily } from "../../../src/families/registry.ts";
import { buildRequest, renderPromptText } from "../../support/families/requests.ts";

const parseEffort = (prompt: string) => prompt.match(/(?:Reasoning Effort: |`thinking_effort=)(\w+)/)?.[1] ?? "-";

// The columns are minimal, low, medium, high, xhigh, max, and the default.
test.each([
  ["deepseek-v3.2", false, "- - - - - - -"],
  ["deepseek-v4", false, "- - Absolute Absolute Absolute Beyond Absolute"],
  ["deepseek-v4", true, "- - - - - Absolute -"],
  ["deepseek-v4.1", false, "50 50 75 75 75 100 75"],
  ["kimi-k3", false, "low low high high max max max"],
])("%s, launch efforts %s, renders %s", (name, launchEfforts, expected) => {
  const { levels, defaultLevel } = getFamily(name).efforts;
  const efforts = [...EFFORT_LEVELS.map((level) => levels[level]), defaultLevel];
  const rendered = efforts.map((effort) =>
    parseEffort(renderPromptText(name, { thinking: true, effort, launchEfforts })),
  );
  expect(rendered.join(" ")).toBe(expected);
});

test("V4.1 renders a numeric effort unchanged", () => {
  expect(parseEffort(renderPromptText("deepseek-v4.1", { thinking: true, effort: 7 }))).toBe("7");
});

test.each([...FAMILIES.keys()])("%s renders no effort with thinking off", (name) => {
  expect(parseEffort(renderPromptText(name, { effort: "max" }))).toBe("-");
});

test.each([...FAMILIES])("%s has a default maxTokens of at least 8,192", (_, { getDefaultSampling }) => {
  for (const thinking of [false, true])
    expect(getDefaultSampling(buildRequest({ thinking })).maxTokens).toBeGreaterThanOrEqual(8192);
});
