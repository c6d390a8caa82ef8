/** Derives each numbered request's content, client behavior and injected fault from the seed. */
import { createHash } from "node:crypto";
import type { AssistantOutput } from "../../src/families/family.ts";
import { TextGenerator } from "../text.ts";

export const MODEL = "soak";
/** This model's responses are large enough to fill the socket buffers, which causes backpressure in the gateway. */
export const BULK_MODEL = "bulk";

/** Relative sampling weights. */
const API_WEIGHTS = { chat: 1, responses: 1, messages: 1 };
const BEHAVIOR_WEIGHTS = { normal: 1640, resets: 150, closes: 150, "drops its upload": 50, slow: 9, unresponsive: 1 };
const FAULT_WEIGHTS = { none: 88, reset: 3, eof: 1, stall: 1, "5xx": 3, "full queue": 3, "every queue full": 1 };

const BULK_WORDS = { slow: 1_000_000, unresponsive: 2_000_000 };
const MAX_DISCONNECT_DELAY_MS = 1500;

export type ClientBehavior = keyof typeof BEHAVIOR_WEIGHTS;
export type InjectedFault = keyof typeof FAULT_WEIGHTS;

export interface RequestPlan {
  requestNumber: number;
  model: string;
  api: keyof typeof API_WEIGHTS;
  stream: boolean;
  behavior: ClientBehavior;
  disconnectAfterMs: number;
  /** Injected in the first upstream call only, except `every queue full`, which is injected in all. */
  fault: InjectedFault;
  /** The fraction of the output that is generated before a mid-stream fault, from 0 to 1. */
  faultAtFraction: number;
  question: string;
  expectedOutput: AssistantOutput;
}

/** The client behaviors and faults that a load may include. */
export interface TrafficMix {
  behaviors: ClientBehavior[];
  faults: InjectedFault[];
}

export const FULL_MIX = { behaviors: Object.keys(BEHAVIOR_WEIGHTS), faults: Object.keys(FAULT_WEIGHTS) } as TrafficMix;
export const FAULT_FREE_MIX: TrafficMix = { behaviors: ["normal"], faults: ["none"] };

let bulkText: string | undefined;

export function buildRequestPlan(seed: number, requestNumber: number, mix: TrafficMix): RequestPlan {
  const random = new TextGenerator(
    1 + createHash("sha256").update(`${seed}/${requestNumber}`).digest().readUIntBE(0, 3),
  );
  const behavior = pickWeighted(random, BEHAVIOR_WEIGHTS, mix.behaviors);
  const plan: RequestPlan = {
    requestNumber,
    model: MODEL,
    api: pickWeighted(random, API_WEIGHTS, ["chat", "responses", "messages"]),
    stream: random.nextInt(3) > 0,
    behavior,
    disconnectAfterMs: random.nextInt(MAX_DISCONNECT_DELAY_MS),
    fault: pickWeighted(random, FAULT_WEIGHTS, mix.faults),
    faultAtFraction: random.nextInt(100) / 100,
    question: `Question ${requestNumber}: ${random.nextInt(20) === 0 ? random.generateCode(1000) : random.generateProse(100)}`,
    expectedOutput: {
      reasoning: random.generateProse(5 + random.nextInt(30)),
      content: random.generateProse(5 + random.nextInt(30)),
      calls:
        random.nextInt(3) > 0
          ? []
          : [{ name: `note_${requestNumber}`, arguments: JSON.stringify({ text: random.generateProse(5) }) }],
    },
  };
  if (behavior !== "slow" && behavior !== "unresponsive") return plan;
  bulkText ??= new TextGenerator(1).generateProse(BULK_WORDS.unresponsive);
  const content = bulkText.slice(
    0,
    bulkText.lastIndexOf(" ", (bulkText.length * BULK_WORDS[behavior]) / BULK_WORDS.unresponsive),
  );
  const expectedOutput = { ...plan.expectedOutput, content, calls: [] };
  return { ...plan, model: BULK_MODEL, api: "chat", stream: true, fault: "none", expectedOutput };
}

export function parseRequestNumber(prompt: string): number {
  return Number(/Question (\d+):/.exec(prompt)?.[1]);
}

function pickWeighted<Name extends string>(
  random: TextGenerator,
  weights: Record<Name, number>,
  allowed: Name[],
): Name {
  let remainingWeight = random.nextInt(allowed.reduce((sum, name) => sum + weights[name], 0));
  return allowed.find((name) => {
    remainingWeight -= weights[name];
    return remainingWeight < 0;
  }) as Name;
}
