import { describe, expect, test } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { createFakeModel } from "../../../src/simulator/fake-model.ts";
import type { MockGeneration, RecordedCall } from "../../../src/simulator/mock-response.ts";
import { detectDelimiters } from "../../../src/simulator/prompt-delimiters.ts";
import { renderPromptText } from "../../support/families/requests.ts";

const tool = { name: "f", strict: false, declaration: { type: "function", function: { name: "f" } } };

describe.each([...FAMILIES])("the fake %s", (name, family) => {
  const model = createFakeModel(family, detectDelimiters(family));
  const generateOutput = (prompt: string) => (model({ prompt } as RecordedCall) as MockGeneration).output as string;

  test.each([true, false])("continues from any prefix of its own output, with thinking %s", (thinking) => {
    for (const tools of family.supportsTools ? [[], [tool]] : [[]]) {
      const prompt = renderPromptText(name, { thinking, tools });
      const fullOutput = generateOutput(prompt);
      for (let offset = 1; offset <= fullOutput.length; offset++)
        expect(generateOutput(prompt + fullOutput.slice(0, offset))).toBe(fullOutput.slice(offset));
    }
  });

  test("answers when the prompt closes its reasoning", () => {
    const prompt = renderPromptText(name, { thinking: true });
    const [reasoning = "", answer = ""] = generateOutput(prompt).split(family.endReasoning);
    const promptAfterReasoning = prompt + reasoning.slice(0, -12) + family.endReasoning;
    expect(generateOutput(promptAfterReasoning)).toBe(answer);
    expect(generateOutput(promptAfterReasoning + answer.slice(0, 9))).toBe(answer.slice(9));
    expect(generateOutput(`${prompt}Someone else's thought.${family.endReasoning}`)).toBe(answer);
  });
});
