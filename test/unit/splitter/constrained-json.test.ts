import { describe, expect, test } from "vitest";
import type { VersionConfig } from "../../../src/config/schema.ts";
import type { AssistantOutput, PromptRequest } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { preprocessRequest } from "../../../src/preprocessing/preprocess.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { buildRequest, buildTool } from "../../support/families/requests.ts";
import { splitOutput } from "../../support/splitter/split.ts";

const MARKERS =
  '</think></｜DSML｜parameter></｜DSML｜ parameter><｜DSML｜calls><|close|>argument<|sep|></tool_call><|end|> "\\';

describe.each([...FAMILIES])("under a grammar of %s", (name, family) => {
  const renderAndSplit = (overrides: Partial<PromptRequest>, turn: AssistantOutput) => {
    const preprocessed = preprocessRequest(
      {
        ...buildRequest({ ...overrides, thinking: true }),
        model: "m",
        sampling: {},
        stop: [],
        choices: 1,
        stream: false,
      },
      {
        family,
        version: buildSimulatedVersion(name) as VersionConfig,
        tenant: { tools: { deny: [] }, maxEffort: "max" },
      },
    );
    return splitOutput(family.dialect, family.renderAssistantOutput(turn, true), preprocessed.split);
  };
  const reasoning = 'One " is no string.';

  test("a marker in a string of a JSON answer is data", () => {
    const content = JSON.stringify({ [MARKERS]: MARKERS });
    const tools = family.supportsTools ? [buildTool("f")] : [];
    const overrides = { format: { type: "json_object" }, tools } satisfies Partial<PromptRequest>;
    expect(renderAndSplit(overrides, { reasoning, content, calls: [] })).toMatchObject({
      reasoning,
      content,
      calls: [],
    });
  });

  test.runIf(family.supportsTools)(
    "a marker in a JSON argument is data, and prose and plain strings may contain an unmatched quote",
    () => {
      const args = { size: '5"', lines: [MARKERS], n: 1 };
      const turn = { reasoning, content: 'A 5" disk', calls: [{ name: "f", arguments: JSON.stringify(args) }] };
      const { content, calls } = renderAndSplit({ tools: [buildTool("f")], parallelCalls: false }, turn);
      expect(content).toBe(turn.content);
      expect(calls.map(([, json]) => JSON.parse(json))).toEqual([args]);
    },
  );

  test.runIf(family.supportsTools)("a value's own closer is data in a strict argument that cannot be a string", () => {
    const args = { lines: [`${MARKERS}\n</parameter></arg_value>`] };
    const parameters = { type: "object", properties: { lines: { type: "array" } } };
    const turn = { reasoning, content: "", calls: [{ name: "f", arguments: JSON.stringify(args) }] };
    const { calls } = renderAndSplit({ tools: [{ ...buildTool("f"), parameters, strict: true }] }, turn);
    expect(calls.map(([, json]) => JSON.parse(json))).toEqual([args]);
  });
});
