// Derives a rollout's samples from request records.
import type { LiveRollout } from "../../config/snapshot.ts";
import type { Attempt, RequestRecord } from "../../telemetry/request-record.ts";
import type { Arm, Sample } from "../sample.ts";

export type RequestSample = Omit<Sample, "conversation" | "tenant">;

/** One sample for a canary rollout, or none if the request shows nothing about its version. */
export function buildCanarySamples({ version }: LiveRollout, record: RequestRecord): RequestSample[] {
  const [attempt, fallback] = record.attempts;
  if (!attempt) return [];
  const sample = fallback
    ? buildComparedSample(attempt, record.endedAt, !record.error)
    : buildSample(attempt.version === version ? "canary" : "stable", attempt, record.endedAt);
  return sample ? [sample] : [];
}

/** Whether a shadow of this request can be compared with it. A shadow runs to its end; a cancelled request does not. */
export function isComparable(record: RequestRecord): boolean {
  return record.error !== "client-left" && buildStableSample(record) !== undefined;
}

/** A pair of samples for a shadow rollout, or none. */
export function buildShadowSamples(original: RequestRecord, shadow: RequestRecord): RequestSample[] {
  const [attempt] = shadow.attempts;
  if (!attempt || !isComparable(original) || shadow.error === "client-left") return [];
  const stable = buildStableSample(original);
  const canary = buildComparedSample(attempt, shadow.endedAt, !original.error);
  return stable && canary ? [stable, canary] : [];
}

function buildStableSample({ attempts: [attempt], endedAt }: RequestRecord): RequestSample | undefined {
  return attempt && buildSample("stable", attempt, endedAt);
}

/** Returns undefined for a client error or a tenant limit, which show nothing about the version. */
function buildSample(arm: Arm, attempt: Attempt, endedAt: number): RequestSample | undefined {
  const { error, outputErrors, usage, admittedAt, firstTokenAt } = attempt;
  if (admittedAt === undefined) return undefined;
  if (error === "unavailable" || error === "broken-stream") return { arm, outputErrors: ["error"] };
  // A client can cause this in both arms, so it is an output error and not a transport error.
  if (error === "invalid-output") return { arm, outputErrors: outputErrors.length > 0 ? outputErrors : [error] };
  if (error === "rate-limited") return { arm, outputErrors: [], wasBusy: true };
  // Clients tend to cancel bad output, so count that. A cancelled response without output errors may have stalled.
  if (error === "client-left" && outputErrors.length > 0) return { arm, outputErrors };
  if (error || firstTokenAt === undefined) return undefined;
  const { promptTokens, cachedTokens, completionTokens, reasoningTokens } = usage;
  const times = { firstTokenMs: firstTokenAt - admittedAt, decodeMs: endedAt - firstTokenAt };
  return { arm, outputErrors, timing: { ...times, promptTokens, cachedTokens, completionTokens, reasoningTokens } };
}

/** For a request that both versions received. If the stable one served it, the canary was wrong to reject it. */
function buildComparedSample(canary: Attempt, endedAt: number, didStableServe: boolean): RequestSample | undefined {
  // Before admission, "rate-limited" is the tenant's limit or the gateway's memory, not the version's capacity.
  const isCanaryError = didStableServe && canary.error !== "rate-limited";
  return (
    buildSample("canary", canary, endedAt) ?? (isCanaryError ? { arm: "canary", outputErrors: ["error"] } : undefined)
  );
}
