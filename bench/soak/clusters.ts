/** Simulated clusters that respond, or inject a fault, according to each request's plan. */

import type { Family } from "../../src/families/family.ts";
import { FAMILIES } from "../../src/families/registry.ts";
import { detectDelimiters } from "../../src/simulator/prompt-delimiters.ts";
import {
  type MockResponse,
  QUEUE_FULL,
  type RecordedCall,
  type Simulator,
  startSimulator,
} from "../../src/simulator/simulator.ts";
import { tokenize } from "../../src/simulator/tokenizer.ts";
import { BULK_MODEL, parseRequestNumber, type RequestPlan } from "./plan.ts";

export const FAMILY = "deepseek-v4";
const TOKEN_MS = 40;
const BULK_TOKEN = /.{1,8192}/gsu;

const family = FAMILIES.get(FAMILY) as Family;
const { thinkingSuffix } = detectDelimiters(family);

/** The clusters' side of one request. */
export interface UpstreamTrace {
  plan: RequestPlan;
  /** The tokens of the full output, without the end-of-turn token. */
  tokens: string[];
  calls: RecordedCall[];
}

export class Clusters {
  /** Running generations, including any whose request has ended. */
  openGenerationCount = 0;
  /** Upstream calls that arrived after their request had ended. */
  lateCallCount = 0;
  readonly urls: string[] = [];
  readonly #simulators: Simulator[] = [];
  readonly #expected = new Map<number, UpstreamTrace>();

  async start(frames: ("incremental" | "cumulative")[]): Promise<void> {
    for (const kind of frames) {
      const simulator = await startSimulator({ family: FAMILY, frames: kind });
      simulator.script = (call) => this.#buildMockResponse(call);
      this.#simulators.push(simulator);
      this.urls.push(simulator.url);
    }
  }

  registerPlan(plan: RequestPlan): UpstreamTrace {
    const text = family.renderAssistantOutput(plan.expectedOutput, true);
    const tokens = plan.model === BULK_MODEL ? (text.match(BULK_TOKEN) as string[]) : tokenize(text);
    const trace = { plan, tokens, calls: [] };
    this.#expected.set(plan.requestNumber, trace);
    return trace;
  }

  unregisterPlan(plan: RequestPlan): void {
    this.#expected.delete(plan.requestNumber);
  }

  async close(): Promise<void> {
    await Promise.all(this.#simulators.map((simulator) => simulator.close()));
  }

  #buildMockResponse(call: RecordedCall): MockResponse {
    this.openGenerationCount++;
    void call.closed.then(() => this.openGenerationCount--);
    const trace = this.#expected.get(parseRequestNumber(call.prompt));
    if (!trace) {
      this.lateCallCount++;
      return { end: "stall" };
    }
    const { plan, tokens, calls } = trace;
    const isFirst = calls.push(call) === 1;
    const fault = isFirst || plan.fault === "every queue full" ? plan.fault : "none";
    if (fault === "5xx") return { status: [500, 502, 503][plan.requestNumber % 3] as number };
    if (fault === "full queue" || fault === "every queue full") return QUEUE_FULL;

    const [, continuedText = ""] = call.prompt.split(thinkingSuffix);
    const output = getRemainingTokens(tokens, continuedText);
    if (!output) return { error: "The continued text is not a prefix of the expected output." };
    const generation = { output, firstTokenMs: TOKEN_MS, tokenMs: plan.model === BULK_MODEL ? 0 : TOKEN_MS };
    return fault === "none"
      ? generation
      : { ...generation, end: fault, after: Math.floor(plan.faultAtFraction * tokens.length) };
  }
}

function getRemainingTokens(tokens: string[], continuedText: string): string[] | undefined {
  let count = 0;
  for (let length = 0; length < continuedText.length && count < tokens.length; )
    length += (tokens[count++] as string).length;
  return tokens.slice(0, count).join("") === continuedText ? tokens.slice(count) : undefined;
}
