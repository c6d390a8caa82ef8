/** Python SDKs complete a turn with two tool calls through the gateway. The model's turns are scripted. */
import assert from "node:assert/strict";
import type { AssistantOutput } from "../../../src/families/family.ts";
import { getFamily } from "../../../src/families/registry.ts";
import type { RecordedCall } from "../../../src/simulator/mock-response.ts";
import { withSimulator } from "../agents/simulated-stack.ts";
import { runDriver } from "../python.ts";
import { runCases } from "../run-cases.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { SDKS, VERSIONS } from "./environment.ts";

const DRIVER = new URL("driver.py", import.meta.url);
const MODELS = ["deepseek-v4.1", "kimi-k3"];

interface Sdk {
  /** The name of its function in `driver.py`. */
  client: string;
  api: string;
  package: keyof typeof VERSIONS;
  dropsReasoning?: true;
}

const CLIENTS: Sdk[] = [
  { client: "run_chat", api: "Chat", package: "openai" },
  { client: "run_responses", api: "Responses", package: "openai" },
  { client: "run_messages", api: "Messages", package: "anthropic" },
  { client: "run_langchain_chat", api: "Chat", package: "langchain-openai", dropsReasoning: true },
  { client: "run_langchain_responses", api: "Responses", package: "langchain-openai" },
  { client: "run_langchain_messages", api: "Messages", package: "langchain-anthropic" },
];

const RESULT = "Sleet, −2 °C";
const EXPECTED_CALLS = [
  ["get_weather", { city: "Zürich", days: 2 }],
  ["get_weather", { city: '"東京"', days: 1 }],
] as const;
const TOOL_CALL_TURN: AssistantOutput = {
  reasoning: "Two cities.\nI need both.",
  content: "Let me look.",
  calls: EXPECTED_CALLS.map(([name, input]) => ({ name, arguments: JSON.stringify(input) })),
};
const ANSWER_TURN: AssistantOutput = { reasoning: "Both are in.", content: "Sleet in both. ☔", calls: [] };

interface Run {
  sdk: Sdk;
  name: string;
  response: unknown;
  /** The request that carried the tools' results. */
  secondCall?: RecordedCall;
}

function runClients(model: string): Promise<Run[]> {
  return withSimulator(model, async ({ url, key, cluster }) => {
    const family = getFamily(model);
    cluster.script = ({ prompt }) => ({
      output: family.renderAssistantOutput(prompt.includes(RESULT) ? ANSWER_TURN : TOOL_CALL_TURN, true),
    });
    const cases = CLIENTS.flatMap((sdk) =>
      [false, true].map((stream) => ({ sdk, stream, question: `Weather? (${sdk.client}, ${stream})` })),
    );
    const driverRequests = cases.map(({ sdk, ...rest }) => ({
      client: sdk.client,
      url,
      key,
      model,
      result: RESULT,
      ...rest,
    }));
    const responses = await runDriver(SDKS, DRIVER, driverRequests);
    return cases.map(({ sdk, stream, question }, index) => ({
      sdk,
      name: `${model}, ${stream ? "streamed" : "unstreamed"}`,
      response: responses[index],
      secondCall: cluster.calls.filter(({ prompt }) => prompt.includes(question))[1],
    }));
  });
}

async function checkRun({ sdk, response: answer, secondCall }: Run): Promise<void> {
  assert.deepEqual(answer, {
    calls: EXPECTED_CALLS,
    answer: ANSWER_TURN.content,
    promptTokens: secondCall?.promptTokens,
  });
  const countOccurrences = (text: string): number => (secondCall?.prompt ?? "").split(text).length - 1;
  assert.equal(countOccurrences(RESULT), EXPECTED_CALLS.length, "Each result should be in the second prompt.");
  assert.equal(
    countOccurrences(TOOL_CALL_TURN.content),
    1,
    "The first response's text should be in the second prompt once.",
  );
  assert.equal(
    countOccurrences(TOOL_CALL_TURN.reasoning),
    sdk.dropsReasoning ? 0 : 1,
    "The reasoning was not replayed as expected.",
  );
}

export const suite: Suite = {
  async run() {
    const runs: Run[] = [];
    for (const model of MODELS) runs.push(...(await runClients(model)));
    const rows: ResultRow[] = [];
    for (const sdk of CLIENTS) {
      const title = {
        check: `a tool turn in ${sdk.api} (scripted model)`,
        reference: `${sdk.package} ${VERSIONS[sdk.package]}`,
      };
      const sdkRuns = runs.filter((run) => run.sdk === sdk);
      rows.push(await runCases(title, Object.fromEntries(sdkRuns.map((run) => [run.name, run])), checkRun));
    }
    return rows;
  },
};
