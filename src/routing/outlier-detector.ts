import { CircuitBreaker } from "./circuit-breaker.ts";
import type { Candidate } from "./route-plan.ts";

/** With fewer, one tenant's failing requests plus a stray failure would eject a healthy cluster for everyone. */
const FAILING_TENANTS_TO_EJECT = 3;

/** Moving a conversation loses its prefix cache, so a small load imbalance is tolerated. */
const LOAD_FACTOR = 1.25;
const LOAD_SLACK = 16;
/** The runtime can terminate a request before it calls `endAttempt`, so an older attempt no longer counts as load. */
const MAX_IN_FLIGHT_MS = 600_000;

export interface Requester {
  tenant: string;
  /** Whether its request may be the probe of an ejected cluster. */
  canProbe: boolean;
}

/** One request on one cluster. */
export interface ClusterAttempt {
  readonly cluster: ClusterHealth;
  readonly tenant: string;
  readonly startedAt: number;
}

/**
 * One cluster's health and load, as observed by one isolate. A request can cause its own failure, so a tenant's
 * failures eject the cluster for that tenant only. It is ejected for all only when several tenants fail with no success
 * in between.
 */
class ClusterHealth {
  readonly url: string;
  lastTriedAt = 0;
  /** Oldest first. */
  readonly #inFlight = new Set<ClusterAttempt>();
  /** A tenant has an entry from a failure until its next success. */
  readonly #tenantBreakers = new Map<string, CircuitBreaker>();
  readonly #sharedBreaker = new CircuitBreaker();
  readonly #failingTenants = new Set<string>();
  #lastProbingTenant: string | undefined;

  constructor(url: string) {
    this.url = url;
  }

  isEjected(tenant: string): boolean {
    return this.#sharedBreaker.isOpen || (this.#tenantBreakers.get(tenant)?.isOpen ?? false);
  }

  /** True unless it is ejected and this request is not its next probe. */
  admits({ tenant, canProbe }: Requester, now: number): boolean {
    if (!canProbe) return !this.isEjected(tenant);
    return this.#sharedBreaker.admits(now) && (this.#tenantBreakers.get(tenant)?.admits(now) ?? true);
  }

  getLoad(now: number, excludedTenant?: string): number {
    for (const attempt of this.#inFlight) {
      if (now - attempt.startedAt < MAX_IN_FLIGHT_MS) break;
      this.#inFlight.delete(attempt);
    }
    if (excludedTenant === undefined) return this.#inFlight.size;
    return [...this.#inFlight].filter(({ tenant }) => tenant !== excludedTenant).length;
  }

  /** The tenant, other than `tenant`, that has the most in-flight requests on this cluster. */
  findBusiestOtherTenant(tenant: string): string | undefined {
    const attemptsByTenant = Map.groupBy(this.#inFlight, (attempt) => attempt.tenant);
    attemptsByTenant.delete(tenant);
    return [...attemptsByTenant].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
  }

  beginAttempt({ tenant, canProbe }: Requester, now: number): ClusterAttempt {
    if (canProbe) this.#startProbeIfDue(tenant, now);
    this.lastTriedAt = now;
    const attempt = { cluster: this, tenant, startedAt: now };
    this.#inFlight.add(attempt);
    return attempt;
  }

  endAttempt(attempt: ClusterAttempt): void {
    this.#inFlight.delete(attempt);
  }

  /** The cluster sent a token, or rejected the request as a healthy cluster does. */
  recordResponse(tenant: string): void {
    this.#tenantBreakers.get(tenant)?.halfOpen();
    if (!this.#sharedBreaker.isOpen) return;
    this.#sharedBreaker.halfOpen();
    this.#failingTenants.clear();
  }

  recordSuccess(tenant: string): void {
    this.#tenantBreakers.delete(tenant);
    this.#sharedBreaker.close();
    if (this.#failingTenants.size > 0) this.#failingTenants.clear();
  }

  recordFailure(tenant: string, now: number): void {
    this.#getTenantBreaker(tenant).recordFailure(now);
    if (this.#failingTenants.add(tenant).size >= FAILING_TENANTS_TO_EJECT) this.#sharedBreaker.open(now);
  }

  #startProbeIfDue(tenant: string, now: number): void {
    this.#tenantBreakers.get(tenant)?.startProbeIfDue(now);
    if (!this.#sharedBreaker.isOpen || !this.#sharedBreaker.admits(now)) return;
    // A tenant whose requests always fail must not keep a recovered cluster ejected by taking every probe. So its
    // repeated probe leaves the shared one due, and only its own breaker limits the rate.
    if (tenant === this.#lastProbingTenant) this.#getTenantBreaker(tenant).open(now);
    else this.#sharedBreaker.startProbeIfDue(now);
    this.#lastProbingTenant = tenant;
  }

  #getTenantBreaker(tenant: string): CircuitBreaker {
    const breaker = this.#tenantBreakers.get(tenant) ?? new CircuitBreaker();
    this.#tenantBreakers.set(tenant, breaker);
    return breaker;
  }
}

/** Selects among a route's clusters by load and failures. Each isolate has its own instance and statistics. */
export class OutlierDetector {
  readonly #clusters = new Map<string, ClusterHealth>();

  getClusterHealth({ id, config: { url } }: Candidate): ClusterHealth {
    const existing = this.#clusters.get(id);
    // A new `url` resets the cluster's health.
    if (existing?.url === url) return existing;
    const health = new ClusterHealth(url);
    this.#clusters.set(id, health);
    return health;
  }

  /**
   * The first untried cluster that is neither ejected nor overloaded. Load never moves a request to a lower priority
   * group.
   */
  pickCluster(
    priorityGroups: Candidate[][],
    tried: Candidate[],
    requester: Requester,
    now: number,
  ): Candidate | undefined {
    for (const group of priorityGroups) {
      const admitted = group.filter(
        (candidate) => !tried.includes(candidate) && this.getClusterHealth(candidate).admits(requester, now),
      );
      // At least one cluster is within its share. A tenant that overloads a cluster by itself moves only its own
      // requests.
      const chosen = admitted.find(
        (candidate) =>
          this.#isWithinShare(candidate, admitted, now) ||
          this.#isWithinShare(
            candidate,
            admitted,
            now,
            this.getClusterHealth(candidate).findBusiestOtherTenant(requester.tenant),
          ),
      );
      if (chosen) return chosen;
    }
    return undefined;
  }

  /**
   * The fallback when `pickCluster` finds none. It rotates through the ejected clusters, so a recovery is detected
   * early.
   */
  pickEjectedCluster(priorityGroups: Candidate[][], tried: Candidate[]): Candidate | undefined {
    const untried = priorityGroups.flat().filter((candidate) => !tried.includes(candidate));
    return untried.sort((a, b) => this.getClusterHealth(a).lastTriedAt - this.getClusterHealth(b).lastTriedAt)[0];
  }

  #isWithinShare(candidate: Candidate, group: Candidate[], now: number, excludedTenant?: string): boolean {
    let [groupLoad, groupWeight] = [0, 0];
    for (const member of group) {
      groupLoad += this.getClusterHealth(member).getLoad(now, excludedTenant);
      groupWeight += member.config.weight;
    }
    const share = groupLoad * (candidate.config.weight / groupWeight);
    return this.getClusterHealth(candidate).getLoad(now, excludedTenant) < LOAD_FACTOR * share + LOAD_SLACK;
  }
}
