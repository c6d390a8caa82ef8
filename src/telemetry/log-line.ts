import { getBilledUsage, type RequestRecord } from "./request-record.ts";

/** Every field is listed here, so that a field added to the record is never logged by accident. */
export function formatLogLine(record: RequestRecord): string {
  const { startedAt, attempts } = record;
  const attempt = attempts.at(-1);
  const canaryAttempt = attempts.at(-2);
  const usage = getBilledUsage(attempts);
  const upstreamErrors = [
    ...(canaryAttempt?.upstreamErrors.map((error) => ({ ...error, version: canaryAttempt.version })) ?? []),
    ...(attempt?.upstreamErrors ?? []),
  ];
  return JSON.stringify({
    event: "request",
    time: new Date(startedAt).toISOString(),
    requestId: record.requestId,
    traceparent: record.traceparent,
    api: record.api,
    status: record.status,
    error: record.error,
    tenant: record.tenant,
    keyId: record.keyId,
    model: record.model,
    version: attempt?.version,
    cluster: attempt?.cluster,
    stream: record.stream,
    admitMs: attempt?.admittedAt && attempt.admittedAt - startedAt,
    firstTokenMs: attempt?.firstTokenAt && attempt.firstTokenAt - startedAt,
    totalMs: record.endedAt - startedAt,
    promptTokens: usage.promptTokens,
    cachedTokens: usage.cachedTokens,
    completionTokens: usage.completionTokens,
    reasoningTokens: usage.reasoningTokens,
    estimated: usage.estimated || undefined,
    nanoUsd: record.nanoUsd,
    clusterFaults: omitIfEmpty(upstreamErrors),
    recoveries: omitIfEmpty(attempt?.recoveries),
    flaws: omitIfEmpty(attempt?.outputErrors),
    canaryAttempt: canaryAttempt && {
      version: canaryAttempt.version,
      cluster: canaryAttempt.cluster,
      error: canaryAttempt.error,
      recoveries: omitIfEmpty(canaryAttempt.recoveries),
      flaws: omitIfEmpty(canaryAttempt.outputErrors),
    },
  });
}

export function isRequestLine(line: string): boolean {
  return line.startsWith('{"event":"request"');
}

function omitIfEmpty<Item>(items: Item[] | undefined): Item[] | undefined {
  return items?.length ? items : undefined;
}
