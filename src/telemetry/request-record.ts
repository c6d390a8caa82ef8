// What happened to one request. It holds no text of a client or a model, and no secret. Times are epoch milliseconds.
import type { ErrorKind } from "../core/errors.ts";
import { createEmptyUsage, type Usage } from "../core/events.ts";

/** A broken stream was continued or restarted, or reasoning was ended at its budget or in a loop. */
export type Recovery = "continued" | "restarted" | "budget" | "loop";

/** The `api` of a shadow request, which no client sent. */
export const SHADOW_API = "shadow";

interface UpstreamErrorRecord {
  cluster: string;
  kind: string;
  /** Omitted if the cluster rejected the request, since its message can then quote the request. */
  cause?: string;
}

/** One model version's attempt to serve a request, over all its choices and clusters. */
export interface Attempt {
  version: string;
  /** When the request was ready to be sent to a cluster. */
  admittedAt?: number;
  firstTokenAt?: number;
  /** The cluster that served it, or else the last one tried. */
  cluster?: string;
  upstreamErrors: UpstreamErrorRecord[];
  recoveries: Recovery[];
  outputErrors: string[];
  /** The part of its usage that is billed. */
  usage: Usage;
  error?: ErrorKind;
}

/** The fields of a record that become known as the request is read. */
export interface RequestLabels {
  /** Only if the client sent a valid one. */
  traceparent?: string;
  tenant?: string;
  keyId?: string;
  model?: string;
  stream?: boolean;
}

export interface RequestRecord extends RequestLabels {
  requestId: string;
  api: string;
  startedAt: number;
  endedAt: number;
  /** The HTTP status. A response that fails after its first write has 200 here, and an `error`. */
  status: number;
  error?: ErrorKind;
  /** None if it was rejected before a version was chosen, and two if a canary fell back to the stable version. */
  attempts: Attempt[];
  nanoUsd: number;
}

export function createAttempt(version: string): Attempt {
  return { version, upstreamErrors: [], recoveries: [], outputErrors: [], usage: createEmptyUsage() };
}

/** Only the last attempt is billed: an earlier one sent nothing to the client. */
export function getBilledUsage(attempts: Attempt[]): Usage {
  return attempts.at(-1)?.usage ?? createEmptyUsage();
}
