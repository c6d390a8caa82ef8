import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import type { ClusterAttempt, Requester } from "../../routing/outlier-detector.ts";
import type { RequestFingerprint } from "../../routing/quarantine.ts";
import type { Candidate, RoutePlan } from "../../routing/route-plan.ts";
import { type Cluster, describeSetupError } from "../../sglang/cluster.ts";
import { UpstreamError } from "../../sglang/upstream-error.ts";
import type { Attempt } from "../../telemetry/request-record.ts";
import { isolate } from "../isolate.ts";
import type { PreparedRequest } from "../request/prepare-request.ts";
import type { RequestContext } from "../request/request-context.ts";

/** A prompt is quarantined once this many clusters have failed mid-stream while serving it. */
const QUARANTINE_THRESHOLD = 2;
/** When a region fails, all its streams arrive elsewhere at once, so full queues are expected. */
const MAX_QUEUE_RETRIES = 10;
const MEAN_BACKOFF_MS = 1000;

/** Failover for one choice: picks each next cluster, and reports the results to the isolate's outlier detector. */
export class ClusterSelector {
  readonly #context: Pick<RequestContext, "config" | "modelId">;
  readonly #route: RoutePlan;
  readonly #attempt: Attempt;
  readonly #requester: Requester;
  readonly #fingerprint: RequestFingerprint;
  readonly #errors: UpstreamError[] = [];
  readonly #fullClusterIds = new Set<string>();
  #triedClusters: Candidate[] = [];
  #queueRetryCount = 0;
  #current: { id: string; clusterAttempt: ClusterAttempt; hasResponded: boolean } | undefined;
  /** A request tries at most one ejected cluster, and none if a healthy one was merely full. */
  #canUseEjectedCluster = true;

  /** `canProbe` is false for a request whose result does not show whether a cluster can generate. */
  constructor(
    context: Pick<RequestContext, "config" | "modelId" | "tenant">,
    { route, prompt }: Pick<PreparedRequest, "route" | "prompt">,
    attempt: Attempt,
    { canProbe = true } = {},
  ) {
    const tenant = context.tenant.id;
    this.#context = context;
    this.#route = route;
    this.#attempt = attempt;
    this.#requester = { tenant, canProbe };
    this.#fingerprint = {
      tenant,
      size: prompt.estimatedTokens,
      computeDigest: () => JSON.stringify([context.modelId, attempt.version, prompt.digest]),
    };
  }

  /** Follow it with `recordResult` or `abandonCluster`. Throws if the prompt is quarantined. */
  selectCluster(): Cluster | undefined {
    const now = Date.now();
    if (isolate.quarantine.isQuarantined(this.#fingerprint, now)) throw this.#createQuarantineError();
    for (let candidate = this.#pickCandidate(now); candidate; candidate = this.#pickCandidate(now)) {
      const { id } = candidate;
      const health = isolate.outlierDetector.getClusterHealth(candidate);
      if (health.isEjected(this.#requester.tenant)) this.#canUseEjectedCluster = false;
      this.#triedClusters.push(candidate);
      this.#current = { id, clusterAttempt: health.beginAttempt(this.#requester, now), hasResponded: false };
      this.#attempt.cluster = id;
      try {
        return this.#context.config.getCluster(id);
      } catch (error) {
        this.recordResult(new UpstreamError("failed", describeSetupError(error)));
      }
    }
    return undefined;
  }

  recordFirstFrame(): void {
    if (!this.#current || this.#current.hasResponded) return;
    this.#current.hasResponded = true;
    this.#current.clusterAttempt.cluster.recordResponse(this.#requester.tenant);
  }

  /** Stops using the current cluster, as neither a success nor a failure. */
  abandonCluster(): void {
    this.#current?.clusterAttempt.cluster.endAttempt(this.#current.clusterAttempt);
    this.#current = undefined;
  }

  /** Stops using the current cluster. `error` is undefined if it did not fail. */
  recordResult(error: UpstreamError | undefined): void {
    if (!this.#current) return;
    const { id, clusterAttempt, hasResponded } = this.#current;
    const { cluster: health, tenant } = clusterAttempt;
    this.abandonCluster();
    if (!error) {
      // A client that left before the first frame has shown nothing about the cluster.
      if (hasResponded) health.recordSuccess(tenant);
      return;
    }

    const { kind } = error;
    this.#errors.push(error);
    this.logError(id, error);
    if (kind === "failed") health.recordFailure(tenant, Date.now());
    if (kind === "busy" || isRequestError(error)) health.recordResponse(tenant);
    if (kind === "busy" || hasResponded) this.#canUseEjectedCluster = hasResponded;
    if (kind === "busy") this.#fullClusterIds.add(id);
    if (this.#errors.filter(({ failedMidStream }) => failedMidStream).length >= QUARANTINE_THRESHOLD)
      isolate.quarantine.add(this.#fingerprint, Date.now());
  }

  /** Adds `error` to the attempt. A cluster's message about a bad request can quote it, so that is omitted. */
  logError(cluster: string, error: UpstreamError): void {
    const cause = isRequestError(error) ? undefined : error.message;
    this.#attempt.upstreamErrors.push({ cluster, kind: error.kind, cause });
  }

  /** Makes full clusters eligible again, and returns the delay before retrying. Undefined if there is no retry. */
  backOffForCapacity(): Promise<void> | undefined {
    if (this.#fullClusterIds.size === 0 || this.#queueRetryCount++ === MAX_QUEUE_RETRIES) return undefined;
    this.#triedClusters = this.#triedClusters.filter(({ id }) => !this.#fullClusterIds.has(id));
    this.#fullClusterIds.clear();
    return scheduler.wait(MEAN_BACKOFF_MS * (0.5 + Math.random()));
  }

  /** The error for the client when no cluster produced any output. */
  createNoClusterError(): GatewayError {
    if (isolate.quarantine.isQuarantined(this.#fingerprint, Date.now())) return this.#createQuarantineError();
    const kinds = new Set(this.#errors.map(({ kind }) => kind));
    const [firstError] = this.#errors;
    // An ejected cluster that was not tried might support the request, which is then not at fault.
    const triedAll = this.#triedClusters.length === this.#route.clusterIds.length;
    if (firstError?.kind === "unfit" && kinds.size === 1 && triedAll) {
      return createBadRequestError(undefined, `No cluster of this model can take ${firstError.message}.`);
    }
    if (kinds.has("busy") && !kinds.has("failed")) {
      return new GatewayError("rate-limited", "The model is at capacity. Try again shortly.", { retryAfterSeconds: 1 });
    }
    return new GatewayError("unavailable", "The model is unavailable. Try again shortly.", { retryAfterSeconds: 5 });
  }

  #pickCandidate(now: number): Candidate | undefined {
    const { outlierDetector } = isolate;
    const { priorityGroups } = this.#route;
    return (
      outlierDetector.pickCluster(priorityGroups, this.#triedClusters, this.#requester, now) ??
      (this.#canUseEjectedCluster ? outlierDetector.pickEjectedCluster(priorityGroups, this.#triedClusters) : undefined)
    );
  }

  #createQuarantineError(): GatewayError {
    const message = `This prompt is blocked for up to 180 seconds because ${QUARANTINE_THRESHOLD} clusters of model "${this.#context.modelId}" failed mid-stream while serving it.`;
    return new GatewayError("unavailable", message, { shouldRetry: false });
  }
}

function isRequestError({ kind }: UpstreamError): boolean {
  return kind === "overflow" || kind === "rejected";
}
