import type { Arm, Sample } from "../../src/rollouts/sample.ts";

export interface Traffic {
  /** Each arm's fraction of conversations with an output error. */
  errorRates: Record<Arm, number>;
  /** Conversations have 1 to 5 turns. After a turn with an output error, all later turns have one too. */
  hasTurns?: boolean;
  /** 30 tenants, the k-th with 1/k² of the first one's traffic. The second has 8 times the others' error rate. */
  hasSkewedTenants?: boolean;
  /** An extra tenant sends half of the traffic, and causes an output error in every canary response. */
  hasAdversarialTenant?: boolean;
  /** An extra tenant sends half of the traffic, and causes an output error in every stable response. */
  hasMaskingTenant?: boolean;
  /** Adds timings to samples. `slowdown` multiplies the canary's latency; with `isCold` it has no cached tokens. */
  speed?: { slowdown: number; isCold: boolean };
}

const TENANTS = Array.from({ length: 30 }, (_, rank) => ({ name: `tenant-${rank}`, weight: 1 / (rank + 1) ** 2 }));
const TOTAL_WEIGHT = TENANTS.reduce((sum, { weight }) => sum + weight, 0);
const HIGH_ERROR_TENANT = "tenant-1";
/** The traffic-weighted mean of the tenants' error multipliers. Dividing by it preserves `errorRates` overall. */
const MEAN_ERROR_MULTIPLIER = 1 + 7 / 4 / TOTAL_WEIGHT;
const CONVERSATION_CONCURRENCY = 64;
const NO_ERRORS: string[] = [];
const OUTPUT_ERRORS = ["unknown-tool"];

interface OpenConversation {
  conversation: number;
  tenant: string;
  arm: Arm;
  remainingTurns: number;
  faultyTurns: number;
}

/** The tenants that the gateway would have seen before the rollout. Two are enough for the analysis. */
export function listActiveTenants({ hasSkewedTenants, hasAdversarialTenant, hasMaskingTenant }: Traffic): string[] {
  if (hasAdversarialTenant || hasMaskingTenant) return ["tenant-0", "adversary"];
  return hasSkewedTenants ? ["tenant-0", HIGH_ERROR_TENANT] : [];
}

/** Returns a generator of samples, with `trafficFraction` of the conversations on the canary. */
export function createSampleGenerator(traffic: Traffic, trafficFraction: number, random: () => number): () => Sample {
  let conversationCount = 0;
  const startConversation = (): OpenConversation => {
    const arm = random() < trafficFraction ? "canary" : "stable";
    let tenant = "tenant-0";
    let rate = traffic.errorRates[arm];
    if (traffic.hasSkewedTenants) {
      tenant = pickSkewedTenant(random());
      rate *= (tenant === HIGH_ERROR_TENANT ? 8 : 1) / MEAN_ERROR_MULTIPLIER;
    }
    if ((traffic.hasAdversarialTenant || traffic.hasMaskingTenant) && random() < 0.5) {
      tenant = "adversary";
      rate = arm === (traffic.hasAdversarialTenant ? "canary" : "stable") ? 1 : 0;
    }
    const remainingTurns = traffic.hasTurns ? 1 + Math.floor(5 * random()) : 1;
    const faultyTurns = random() < rate ? 1 + Math.floor(remainingTurns * random()) : 0;
    return { conversation: conversationCount++, tenant, arm, remainingTurns, faultyTurns };
  };
  const open = Array.from({ length: traffic.hasTurns ? CONVERSATION_CONCURRENCY : 1 }, startConversation);
  return () => {
    const index = Math.floor(open.length * random());
    const current = open[index] as OpenConversation;
    const { conversation, tenant, arm } = current;
    const flaws = current.remainingTurns <= current.faultyTurns ? OUTPUT_ERRORS : NO_ERRORS;
    if (--current.remainingTurns === 0) open[index] = startConversation();
    return {
      conversation,
      tenant,
      arm,
      outputErrors: flaws,
      timing: traffic.speed && generateTiming(traffic.speed, arm, random),
    };
  };
}

function pickSkewedTenant(randomValue: number): string {
  let remainingWeight = randomValue * TOTAL_WEIGHT;
  for (const { name, weight } of TENANTS) {
    remainingWeight -= weight;
    if (remainingWeight < 0) return name;
  }
  return "tenant-0";
}

/** Prompts have 500 to 64,000 tokens, up to 95% cached. Each duration varies randomly by a factor of 4. */
function generateTiming(speed: NonNullable<Traffic["speed"]>, arm: Arm, random: () => number): Sample["timing"] {
  const promptTokens = Math.round(500 * 128 ** random());
  const cachedTokens = arm === "canary" && speed.isCold ? 0 : Math.round(promptTokens * 0.95 * random() ** 0.2);
  const completionTokens = Math.round(20 * 50 ** random());
  const drawLatencyFactor = (): number => (arm === "canary" ? speed.slowdown : 1) * 0.5 * 4 ** random();
  return {
    firstTokenMs: (150 + (promptTokens - cachedTokens) / 10) * drawLatencyFactor(),
    decodeMs: 20 * completionTokens * drawLatencyFactor(),
    promptTokens,
    cachedTokens,
    completionTokens,
    reasoningTokens: 0,
  };
}
