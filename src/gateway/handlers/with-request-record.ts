import { type GatewayError, toGatewayError } from "../../core/errors.ts";
import { getBilledUsage, type RequestRecord } from "../../telemetry/request-record.ts";
import type { GatewayContext } from "../env.ts";
import { isolate } from "../isolate.ts";
import type { ActiveRequest } from "../request/active-request.ts";

/**
 * The one lifecycle of generation, token counting, shadows and the playground. It runs `handle` to its end even if the
 * client disconnects. Then it releases memory and quota, and derives the charge, the log line and the metrics from the
 * request's attempts. It never rejects: what `handle` throws becomes the record's error.
 */
export function withRequestRecord(
  worker: GatewayContext,
  id: string,
  api: string,
  handle: (request: ActiveRequest) => Promise<void>,
): Promise<RequestRecord> {
  const request: ActiveRequest = { id, worker, startedAt: Date.now(), labels: {}, attempts: [] };
  const finished = handle(request).then(
    () => finishRequest(request, api),
    (thrown: unknown) => finishRequest(request, api, toGatewayError(thrown)),
  );
  isolate.lifecycle.trackInFlight(worker, finished);
  return finished;
}

async function finishRequest(request: ActiveRequest, api: string, error?: GatewayError): Promise<RequestRecord> {
  const { attempts, accounting } = request;
  request.memory?.release();
  const closed = accounting?.close(getBilledUsage(attempts));
  const record: RequestRecord = {
    requestId: request.id,
    api,
    startedAt: request.startedAt,
    endedAt: Date.now(),
    status: request.status ?? error?.status ?? 200,
    error: error?.kind,
    attempts,
    nanoUsd: accounting?.nanoUsd ?? 0,
    ...request.labels,
  };
  isolate.telemetry.recordRequest(request.worker, record);
  if (request.onRecord) await request.onRecord(record);
  await closed;
  return record;
}
