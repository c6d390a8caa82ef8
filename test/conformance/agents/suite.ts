/** The real coding agents read, edit and re-read a file through the gateway. The model's turns are scripted. */
import assert from "node:assert/strict";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mockResponses } from "../../support/mock-responses.ts";
import { runCases } from "../run-cases.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { FAMILIES } from "../wire/gateway.ts";
import { AGENTS, type Agent, EDITED_LINE, FILE_NAME, ORIGINAL_LINE } from "./agents.ts";
import { installAgents } from "./install.ts";
import { runAgent } from "./run-agent.ts";
import { type SimulatedStack, withSimulator } from "./simulated-stack.ts";

/** This line appears in a prompt only if the agent read the file. */
const UNCHANGED_LINE = "serial = 7f3a91";
const ANSWER = "The colour is corrected.";

function getCommonPrefixLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Asserts that each prompt extends the previous one, and prints the fraction that a prefix cache can reuse. */
function checkPrefixes(label: string, prompts: string[]): void {
  const steps = prompts.slice(1).map((prompt, index) => {
    const previous = prompts[index] ?? "";
    return { prompt, previous, prefixLength: getCommonPrefixLength(previous, prompt) };
  });
  const percentages = steps.map(({ prompt, prefixLength }) => `${((100 * prefixLength) / prompt.length).toFixed(1)}%`);
  console.error(
    `${label}: the first prompt has ${prompts[0]?.length} characters; later prompts share a prefix of ${percentages.join(", ")}`,
  );
  for (const { prompt, previous, prefixLength } of steps) {
    const [expected, actual] = [previous, prompt].map((text) =>
      JSON.stringify(text.slice(prefixLength - 60, prefixLength + 200)),
    );
    assert(
      prefixLength === previous.length,
      `A prompt does not extend the previous prompt: ${expected} became ${actual}`,
    );
  }
}

async function runTask(
  agent: Agent,
  binDirectory: string,
  model: string,
  { url, key, cluster }: SimulatedStack,
): Promise<void> {
  const root = await realpath(await mkdtemp(join(tmpdir(), "sluice-agent-")));
  try {
    const workDirectory = join(root, "work");
    const path = join(workDirectory, FILE_NAME);
    await mkdir(workDirectory);
    await writeFile(path, `${UNCHANGED_LINE}\n${ORIGINAL_LINE}\n`);
    const config = agent.buildLaunchConfig({ url, key, model, path });
    const turns = [
      ...[config.read, config.edit, config.read].map(({ name, input }, index) => ({
        reasoning: `Step ${index + 1} needs "${name}".\nIt is naïve to guess.`,
        calls: [{ name, arguments: JSON.stringify(input) }],
      })),
      { reasoning: "Nothing is left to do.", content: ANSWER },
    ];
    mockResponses(cluster, model, ...turns);

    const command = join(binDirectory, agent.command);
    const { code, stdout, stderr, externalRequests } = await runAgent(command, config, root, workDirectory);
    const prompts = cluster.calls.map(({ prompt }) => prompt);
    assert.equal(code, 0, `The agent exited with code ${code}: ${(stderr + stdout).slice(-1000)}`);
    assert.equal(await readFile(path, "utf8"), `${UNCHANGED_LINE}\n${EDITED_LINE}\n`);
    assert.equal(stdout.trim(), ANSWER);
    assert.equal(prompts.length, turns.length, "Expected one request per turn.");
    for (const [index, prompt] of prompts.entries()) {
      assert.equal(
        prompt.includes(UNCHANGED_LINE),
        index > 0,
        `Prompt ${index + 1}: only prompts after the first should contain the file.`,
      );
      for (const { reasoning } of turns.slice(0, index)) {
        assert.equal(
          prompt.split(reasoning).length - 1,
          1,
          `Prompt ${index + 1} should contain exactly once: ${reasoning}`,
        );
      }
    }
    checkPrefixes(`${agent.name}, ${model}`, prompts);
    assert.deepEqual(externalRequests, [], `The agent requested other hosts: ${externalRequests}`);
  } finally {
    await rm(root, { recursive: true });
  }
}

export const suite: Suite = {
  async run() {
    const binDirectory = await installAgents(Object.fromEntries(AGENTS.map((agent) => [agent.package, agent.version])));
    const families = Object.fromEntries(FAMILIES.map((family) => [family, family]));
    const rows: ResultRow[] = [];
    for (const agent of AGENTS) {
      const title = { check: "edits a file (scripted model)", reference: `${agent.name} ${agent.version}` };
      const runCase = (family: string): Promise<void> =>
        withSimulator(family, (stack) => runTask(agent, binDirectory, family, stack));
      rows.push(await runCases(title, families, runCase));
    }
    return rows;
  },
};
