const FAILURES_TO_OPEN = 3;
const MIN_PROBE_INTERVAL_MS = 5000;
const MAX_PROBE_INTERVAL_MS = 30_000;

/** Opens after consecutive failures, and then admits single probes with exponential backoff. */
export class CircuitBreaker {
  #failureCount = 0;
  #probeIntervalMs = MIN_PROBE_INTERVAL_MS;
  #probeAt = 0;

  get isOpen(): boolean {
    return this.#failureCount >= FAILURES_TO_OPEN;
  }

  /** True if it is not open, or a probe is due. */
  admits(now: number): boolean {
    return !this.isOpen || now >= this.#probeAt;
  }

  /** The next probe is timed from this one's start, so a probe that hangs or is killed delays nothing. */
  startProbeIfDue(now: number): void {
    if (this.isOpen && now >= this.#probeAt) this.#scheduleProbe(now);
  }

  recordFailure(now: number): void {
    if (++this.#failureCount === FAILURES_TO_OPEN) this.#scheduleProbe(now);
  }

  open(now: number): void {
    if (this.isOpen) return;
    this.#failureCount = FAILURES_TO_OPEN;
    this.#scheduleProbe(now);
  }

  /** Admits every request again, but keeps the backoff, and reopens at the next failure. */
  halfOpen(): void {
    if (this.isOpen) this.#failureCount = FAILURES_TO_OPEN - 1;
  }

  close(): void {
    this.#failureCount = 0;
    this.#probeIntervalMs = MIN_PROBE_INTERVAL_MS;
  }

  #scheduleProbe(now: number): void {
    this.#probeAt = now + this.#probeIntervalMs;
    this.#probeIntervalMs = Math.min(this.#probeIntervalMs * 2, MAX_PROBE_INTERVAL_MS);
  }
}
