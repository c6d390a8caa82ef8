/** Checks each request against its plan, and sums the logged usage that the ledgers must match. */
import { isDeepStrictEqual } from "node:util";
import type { TokenUsage } from "./api-clients.ts";
import { getPrice, type LogLine, type UsageTotals } from "./environment.ts";
import type { RequestTrace } from "./load.ts";

const USAGE_FIELDS = ["requests", "promptTokens", "completionTokens", "nanoUsd"] as const;

export class Audit {
  readonly violations: string[] = [];
  /** Occurrence counts by event label. */
  readonly counts = new Map<string, number>();
  /** For each client that disconnected mid-generation, the time until the generation ended. */
  readonly cancelMs: number[] = [];
  readonly #logged = new Map<string, UsageTotals>();

  incrementCount(label: string): void {
    this.counts.set(label, (this.counts.get(label) ?? 0) + 1);
  }

  checkRequest(trace: RequestTrace): void {
    const { plan, result, line, tenant, closedAt } = trace;
    this.incrementCount("requests");
    this.incrementCount(`api: ${plan.api}, ${plan.stream ? "streamed" : "unstreamed"}`);
    this.incrementCount(`client: ${plan.behavior}`);
    if (trace.calls.length > 0) this.incrementCount(`cluster fault: ${plan.fault}`);
    this.incrementCount(`logged: ${line ? `${line.status} ${line.error ?? "ok"}` : "nothing"}`);
    for (const recovery of line?.recoveries ?? []) this.incrementCount(`recovery: ${recovery}`);
    if (line?.estimated) this.incrementCount("prompts charged by estimate");
    if (line?.version) this.incrementCount(`version: ${line.version}`);
    if (
      line?.error === "client-left" &&
      result.disconnectedAt &&
      closedAt &&
      trace.calls.length > 0 &&
      plan.behavior !== "unresponsive"
    )
      this.cancelMs.push(closedAt - result.disconnectedAt);

    if (line?.promptTokens) {
      const total = this.#logged.get(tenant.id);
      const charge = { ...line, requests: 1 };
      for (const field of USAGE_FIELDS) charge[field] += total?.[field] ?? 0;
      this.#logged.set(tenant.id, charge);
    }
    const violation = findViolation(trace);
    const { requestNumber, api, stream, behavior } = plan;
    const details = {
      requestNumber,
      api,
      stream,
      behavior,
      fault: plan.fault,
      status: result.status,
      usage: result.usage,
      line,
    };
    if (!violation) return;
    this.violations.push(`${violation}: ${JSON.stringify(details)}`);
    // Print the first violation at once, since the final report may be many minutes away.
    if (this.violations.length === 1) console.error(`First violation: ${this.violations[0]}`);
  }

  /** Each tenant's ledger must equal the sum of its request log lines. */
  reconcileLedgers(ledgers: Map<string, UsageTotals>): void {
    for (const tenant of new Set([...ledgers.keys(), ...this.#logged.keys()])) {
      for (const field of USAGE_FIELDS) {
        const [stored, logged] = [ledgers, this.#logged].map((totals) => totals.get(tenant)?.[field] ?? 0);
        if (stored !== logged)
          this.violations.push(`The ledger of ${tenant} has ${stored} ${field}, and the log ${logged}`);
      }
    }
  }
}

export function findViolation(trace: RequestTrace): string | undefined {
  const { plan, revision, result, line, calls, closedAt } = trace;
  if (result.status === 500 || line?.status === 500) return "The gateway returned status 500";
  if (closedAt === undefined) return "A generation outlived its request";
  if (result.failure) return `The client failed with ${result.failure}`;
  // A client can disconnect before the gateway has read its headers.
  if (!line) return result.disconnectedAt && calls.length === 0 ? undefined : "A request was never logged";
  if (line.status === 429 && calls.length === 0)
    return "Status 429 without an upstream call: a concurrency slot leaked";
  if (plan.behavior === "unresponsive" && line.error !== "client-left")
    return "An unresponsive client was not disconnected";
  if (!hasExpectedPrice(revision, line)) return `nanoUsd does not match the prices of config revision ${revision}`;
  if (line.estimated) return findEstimateViolation(trace, line);
  if (plan.fault === "every queue full") return line.promptTokens > 0 ? "A rejected request was charged" : undefined;
  return result.disconnectedAt === undefined ? findCompletedViolation(trace) : findCancelledViolation(trace);
}

/**
 * Allows `revision` ± 1: the latest config may not have propagated, and the next may be applied before the request
 * arrives.
 */
function hasExpectedPrice(revision: number, { promptTokens, completionTokens, nanoUsd }: LogLine): boolean {
  return [Math.max(0, revision - 1), revision, revision + 1]
    .map(getPrice)
    .some(({ input, output }) => nanoUsd === Math.round(1000 * (promptTokens * input + completionTokens * output)));
}

function findCompletedViolation({
  plan: { expectedOutput },
  result,
  line,
  calls,
  tokens,
}: RequestTrace): string | undefined {
  if (!result.usage) return "A response ended without usage";
  const hasExpectedText =
    result.reasoning === expectedOutput.reasoning &&
    result.content.trimEnd() === expectedOutput.content &&
    isDeepStrictEqual(parseOptionalJson(result.arguments), parseOptionalJson(expectedOutput.calls[0]?.arguments));
  if (!hasExpectedText) return "The received text differs from the expected output";
  const expectedUsage = { promptTokens: calls[0]?.promptTokens, completionTokens: tokens.length + 1 };
  const matchesUsage = (usage?: TokenUsage): boolean =>
    usage?.promptTokens === expectedUsage.promptTokens && usage?.completionTokens === expectedUsage.completionTokens;
  return matchesUsage(result.usage) && matchesUsage(line)
    ? undefined
    : `Usage differs from the expected ${JSON.stringify(expectedUsage)}`;
}

/**
 * Only a client that disconnects before the cluster's first usage report is charged an estimate, and only for its
 * prompt.
 */
function findEstimateViolation({ result }: RequestTrace, { completionTokens }: LogLine): string | undefined {
  const isEstimateAllowed = result.disconnectedAt !== undefined && completionTokens === 0 && result.reasoning === "";
  return isEstimateAllowed ? undefined : "Usage was estimated although the cluster reported it";
}

/** The charged tokens must be between those that the client received and those that the clusters generated. */
function findCancelledViolation({
  plan: { expectedOutput },
  result,
  line,
  calls,
  tokens,
}: RequestTrace): string | undefined {
  if (
    !expectedOutput.reasoning.startsWith(result.reasoning) ||
    !expectedOutput.content.startsWith(result.content.trimEnd())
  )
    return "The received text differs from the expected output";
  const { promptTokens = 0, completionTokens = 0 } = line ?? {};
  const generatedTokens = calls.reduce((sum, { sent }) => sum + sent, 0);
  if (completionTokens > Math.min(generatedTokens, tokens.length + 1))
    return `Charged for more than the ${generatedTokens} generated tokens`;
  const chargedText = tokens.slice(0, completionTokens).join("");
  if (!chargedText.includes(result.reasoning) || !chargedText.includes(result.content))
    return "Charged for less than was received";
  const prompt = completionTokens > 0 ? calls[0]?.promptTokens : 0;
  return promptTokens === prompt ? undefined : `promptTokens differs from the expected ${prompt}`;
}

function parseOptionalJson(json: string | undefined): unknown {
  return json ? JSON.parse(json) : undefined;
}
