// One simulated region, in a process that can be killed. It answers any IPC message with its open response count.

import type { Family } from "../../src/families/family.ts";
import { FAMILIES } from "../../src/families/registry.ts";
import { detectDelimiters } from "../../src/simulator/prompt-delimiters.ts";
import { startSimulator } from "../../src/simulator/simulator.ts";
import { FAMILY } from "../requests.ts";
import { buildExpectedOutput, parseQuestionNumber, TOKEN_MS } from "./questions.ts";

const family = FAMILIES.get(FAMILY) as Family;
const { thinkingSuffix } = detectDelimiters(family);
const simulator = await startSimulator({ family: FAMILY, frames: "incremental", apiKey: process.env.CLUSTER_KEY });
let openCount = 0;

simulator.script = ({ prompt, closed }) => {
  const fullOutput = family.renderAssistantOutput(buildExpectedOutput(parseQuestionNumber(prompt)), true);
  const [, continuedText = ""] = prompt.split(thinkingSuffix);
  if (!fullOutput.startsWith(continuedText))
    return { error: "The continued text is not a prefix of the expected output." };
  openCount++;
  void closed.then(() => openCount--);
  return { output: fullOutput.slice(continuedText.length), firstTokenMs: TOKEN_MS, tokenMs: TOKEN_MS };
};

process.on("message", () => process.send?.(openCount)).on("disconnect", () => process.exit());
process.send?.(simulator.url);
