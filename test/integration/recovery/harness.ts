import { afterAll, expect } from "vitest";
import type { ConfigInput } from "../../../src/config/schema.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { type MockResponse, type RecordedCall, startSimulator } from "../../../src/simulator/simulator.ts";
import { type ChatResult, Client } from "../../support/client.ts";
import { renderModelOutput } from "../../support/mock-responses.ts";
import { type Tenant, useGatewayWithTenants } from "../../support/stack.ts";

type ClusterOverrides = Partial<ConfigInput["clusters"][string]>;

export interface ModelSpec {
  family?: string;
  /** Each is in a region of its own. They are tried in this order while they are healthy. */
  clusters?: ClusterOverrides[];
  maxThinkingTokens?: number;
}

/** One upstream response. `suffix` is the text appended to the prompt since the request's first upstream call. */
type ScriptedResponse = MockResponse | ((suffix: string) => MockResponse);

/** The family's output up to the end of `text`, with its reasoning still open. */
export const renderPartialReasoning = (family: string, text: string) =>
  renderModelOutput(family, { reasoning: "§" }).split("§")[0] + text;
export const THINKING = { thinking: { type: "enabled" } };
export const buildNumberTokens = (count: number) => Array.from({ length: count }, (_, index) => ` ${index}`);

/** A gateway whose clusters are all one simulator, which identifies requests by a number in their prompts. */
export async function useMultiClusterGateway<Name extends string = never>(
  models: Record<string, ModelSpec>,
  policies?: Record<Name, Tenant>,
) {
  const simulator = await startSimulator({ family: "deepseek-v4", frames: "incremental" });
  const config = { clusters: {}, models: {} } as Required<ConfigInput>;
  for (const [model, { family = "deepseek-v4", clusters = [{}, {}], ...version }] of Object.entries(models)) {
    const ids = clusters.map((cluster, index) => {
      config.clusters[`${model}-${index}`] = { url: simulator.url, region: `r${index}`, ...cluster };
      return `${model}-${index}`;
    });
    config.models[model] = {
      stable: "a",
      versions: { a: { ...buildSimulatedVersion(family), clusters: ids, ...version } },
    };
  }
  const gateway = await useGatewayWithTenants(config, policies);
  afterAll(() => simulator.close());

  const scripts: { responses: ScriptedResponse[]; calls: RecordedCall[] }[] = [];
  simulator.script = (call) => {
    const { responses, calls } = scripts[Number(/Mock (\d+)/.exec(call.prompt)?.[1])];
    const response = responses[calls.push(call) - 1] ?? { status: 500 };
    return typeof response === "function" ? response(call.prompt.slice(calls[0].prompt.length)) : response;
  };

  return {
    ...gateway,
    user: gateway.tenants.user,

    /** Mocks the request whose prompt contains the returned `text`, with one of `responses` for each upstream call. */
    mockRequest(...responses: ScriptedResponse[]) {
      const calls: RecordedCall[] = [];
      const text = `Mock ${String(scripts.push({ responses, calls }) - 1).padStart(6, "0")}`;
      const getPromptSuffix = (callIndex = 1) => {
        expect(calls[callIndex].prompt.slice(0, calls[0].prompt.length)).toBe(calls[0].prompt);
        return calls[callIndex].prompt.slice(calls[0].prompt.length);
      };
      return { text, messages: [{ role: "user" as const, content: text }], calls, getPromptSuffix };
    },

    /** The log line of a model's only request. */
    async getLogLine(model: string) {
      const findLines = () => gateway.log.filter((line) => line.includes(`"model":"${model}"`));
      await expect.poll(findLines).toHaveLength(1);
      return JSON.parse(findLines()[0]);
    },
  };
}

/** Streams a response, and returns its result and usage. */
export async function streamWithUsage(client: Client, body: object) {
  let usage: Awaited<ReturnType<Client["complete"]>>["usage"];
  const usageRecorder = new (class extends Client {
    override async *chunks(request: object) {
      for await (const chunk of client.chunks({ ...request, stream_options: { include_usage: true } })) {
        usage = chunk.usage ?? usage;
        yield chunk;
      }
    }
  })("", "");
  const result: ChatResult = await usageRecorder.stream(body);
  return { result, usage };
}
