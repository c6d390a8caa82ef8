import { GatewayError } from "../../core/errors.ts";
import { INTERVALS } from "../../runtime/intervals.ts";
import { BYTES_PER_BODY_BYTE } from "./estimates.ts";
import { clearLastRegexMatch, createMemoryBusyError, type Evictable, type Memory, type ReserveMode } from "./memory.ts";
import { LEASE_MS, type MemoryConsumer, type MemoryPool } from "./pool.ts";

const MIB = 1024 * 1024;

/** Of the isolate's 128 MB. The rest is for the code, the config, untracked requests and outgoing responses. */
const DEFAULT_CAPACITY_BYTES = 100 * MIB;
/** Reservations that can wait leave this much for those that cannot. */
const IMMEDIATE_ONLY_BYTES = 8 * MIB;
/** A request up to this size does not join the pool, and so needs no lease timer. */
const MAX_UNTRACKED_BYTES = 64 * 1024;
/** A request up to this size never waits, and is rejected only if its tenant has pinned its whole share. */
const MAX_SMALL_REQUEST_BYTES = 256 * 1024;
const POLL_INTERVAL_MS = 50;

/**
 * One request's part of the memory pool. The runtime cancels a request's promises and timers with it. So a waiting
 * request polls instead of awaiting another's promise, and its bytes are a lease that expires unless its timer renews it.
 */
export class MemoryReservation implements Memory, MemoryConsumer {
  readonly tenantId: string | undefined;
  transientBytes = 0;
  pinnedBytes = 0;
  isUploading = false;
  readonly #pool: MemoryPool;
  readonly #capacity: number;
  readonly #retained: Evictable[] = [];
  #waitedMs = 0;
  #leaseTimer: ReturnType<typeof setInterval> | undefined;
  #isReleased = false;

  /** The capacity grows with `maxBodyBytes`: an operator who allows larger bodies has the memory for them. */
  constructor(pool: MemoryPool, maxBodyBytes: number, tenantId?: string) {
    this.#pool = pool;
    this.#capacity = Math.max(DEFAULT_CAPACITY_BYTES, (BYTES_PER_BODY_BYTE + 1) * maxBodyBytes);
    this.tenantId = tenantId;
  }

  get bytes(): number {
    return this.#retained.reduce((sum, value) => sum + value.bytes, this.transientBytes + this.pinnedBytes);
  }

  get evictableBytes(): number {
    return this.#retained.reduce((sum, value) => sum + (value.isEvictable ? value.bytes : 0), 0);
  }

  get isSending(): boolean {
    return this.#retained.some((value) => !value.isEvictable);
  }

  evict(): void {
    for (const value of this.#retained) if (value.isEvictable) value.evict();
  }

  reserve(bytes: number, mode: ReserveMode): Promise<void> | undefined {
    if (mode === "upload") return this.#waitUntil(() => this.#tryReserveUpload(bytes));
    this.isUploading = false;
    // A reservation that needs the bytes kept for immediate ones would wait for ever.
    if (mode === "deferrable" && this.transientBytes + bytes + IMMEDIATE_ONLY_BYTES <= this.#capacity) {
      return this.#waitUntil(() => this.#tryReserveTransient(bytes, IMMEDIATE_ONLY_BYTES));
    }
    if (mode === "pinned") this.#pin(bytes);
    else if (mode === "allocated") this.#recordAllocatedBytes(bytes);
    else if (mode === "recovery") this.#reserveForRecovery(bytes);
    else if (mode === "optional" && !this.#hasFreeBytes(bytes)) throw createMemoryBusyError();
    else if (!this.#tryReserveTransient(bytes, 0)) throw this.#createError(bytes);
    return undefined;
  }

  retain(value: Evictable): void {
    if (value.isEvictable && !this.#hasFreeBytes(value.bytes)) value.evict();
    else this.#allocate(value.bytes);
    this.#retained.push(value);
  }

  release(lifetime?: "transient" | "pinned"): void {
    if (this.#leaseTimer !== undefined) clearLastRegexMatch();
    if (lifetime !== "pinned") this.transientBytes = 0;
    if (lifetime !== "transient") this.pinnedBytes = 0;
    if (lifetime) return;
    this.#isReleased = true;
    if (this.#leaseTimer === undefined) return;
    clearInterval(this.#leaseTimer);
    this.#pool.remove(this);
  }

  /** Unless the body could also be parsed, uploads could fill the pool and deadlock. */
  #tryReserveUpload(bytes: number): boolean {
    const bodyBytes = this.transientBytes + bytes;
    if (bodyBytes * BYTES_PER_BODY_BYTE <= MAX_SMALL_REQUEST_BYTES) return this.#tryReserveTransient(bytes, 0);
    if (!this.#pool.canUpload(this, bytes, this.#capacity, Date.now())) return false;
    if (!this.#tryReserveTransient(bytes, bodyBytes * (BYTES_PER_BODY_BYTE - 1) + IMMEDIATE_ONLY_BYTES)) return false;
    this.isUploading = true;
    return true;
  }

  #tryReserveTransient(bytes: number, marginBytes: number): boolean {
    if (!this.#tryAllocate(bytes, () => marginBytes + this.#pool.getHeadroom(this, Date.now()))) return false;
    this.transientBytes += bytes;
    return true;
  }

  #reserveForRecovery(bytes: number): void {
    this.#allocate(bytes);
    this.transientBytes += bytes;
  }

  #recordAllocatedBytes(bytes: number): void {
    this.pinnedBytes += bytes;
    this.#tryAllocate(0);
  }

  #pin(bytes: number): void {
    this.#allocate(bytes);
    const isTracked = this.#leaseTimer !== undefined;
    if (isTracked && !this.#pool.canPin(this, bytes, this.#capacity - IMMEDIATE_ONLY_BYTES, Date.now())) {
      const message =
        "This tenant's open responses hold its whole share of the gateway's memory. Retry when some have ended, or send smaller tool schemas.";
      throw new GatewayError("rate-limited", message, { retryAfterSeconds: 2 });
    }
    this.pinnedBytes += bytes;
  }

  #allocate(bytes: number): void {
    if (!this.#tryAllocate(bytes)) throw this.#createError(bytes);
  }

  /** Evicts values to make space for `bytes`, but only if evicting could also free the margin. */
  #tryAllocate(bytes: number, getMarginBytes = (): number => 0): boolean {
    const totalBytes = this.bytes + bytes;
    if (totalBytes <= MAX_UNTRACKED_BYTES) return true;
    const now = Date.now();
    const maxUsedBytes = this.#capacity - bytes;
    this.#joinPool();
    const isSmall = totalBytes <= MAX_SMALL_REQUEST_BYTES;
    if (!isSmall && !this.#pool.canShrinkTo(maxUsedBytes - getMarginBytes(), now)) return false;
    this.#pool.shrinkTo(maxUsedBytes, now);
    return true;
  }

  #hasFreeBytes(bytes: number): boolean {
    if (this.bytes + bytes <= MAX_UNTRACKED_BYTES) return true;
    return this.#pool.getUsedBytes(Date.now()) + bytes + IMMEDIATE_ONLY_BYTES <= this.#capacity;
  }

  #joinPool(): void {
    if (this.#leaseTimer !== undefined || this.#isReleased) return;
    const renewLease = (): void => this.#pool.renewLease(this, Date.now());
    renewLease();
    this.#leaseTimer = setInterval(renewLease, LEASE_MS / 3);
  }

  #waitUntil(tryReserve: () => boolean): Promise<void> | undefined {
    return tryReserve() ? undefined : this.#pollUntil(tryReserve);
  }

  async #pollUntil(tryReserve: () => boolean): Promise<void> {
    const startedAt = Date.now();
    const deadline = startedAt + INTERVALS.memoryWaitTimeoutMs - this.#waitedMs;
    do {
      const stallDeadline = Math.max(startedAt, this.#pool.lastDequeuedAt) + INTERVALS.memoryStallTimeoutMs;
      const now = Date.now();
      // Discovery can delay a prompt for longer than the stall timeout, and its memory is certain to become free.
      const isStalled = now >= stallDeadline && !this.#pool.hasUnsentPrompts(now);
      if (isStalled || now >= deadline) throw createMemoryBusyError();
      await scheduler.wait(POLL_INTERVAL_MS);
    } while (!tryReserve());
    this.#pool.lastDequeuedAt = Date.now();
    this.#waitedMs += Date.now() - startedAt;
  }

  #createError(bytes: number): GatewayError {
    const requiredBytes = Math.ceil(this.bytes - this.evictableBytes + bytes);
    if (requiredBytes <= this.#capacity) return createMemoryBusyError();
    const message = `The request needs about ${requiredBytes} bytes of memory; the limit is ${this.#capacity}. Reduce the body size or \`n\`.`;
    return new GatewayError("too-large", message);
  }
}
