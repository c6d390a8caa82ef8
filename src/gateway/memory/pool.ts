// Who may use an isolate's memory. These are pure rules, with no timers and no I/O.

/** A consumer whose lease is this old was cancelled by the runtime without releasing its bytes. */
export const LEASE_MS = 30_000;

/**
 * A tenant may hold this many times the bytes that stay free. One tenant then leaves a quarter of the pool to others,
 * a second leaves a quarter of that, and no running response is ever aborted to make space.
 */
const TENANT_TO_FREE_RATIO = 3;
/** A client can stall its upload, so one tenant's uploads get only this fraction of the capacity. */
const UPLOAD_FRACTION = 1 / 3;

/** One request, as the pool sees it. */
export interface MemoryConsumer {
  /** Undefined for a request that no tenant sent. */
  readonly tenantId: string | undefined;
  readonly bytes: number;
  /** The part of `bytes` that is kept only for a retry or a fallback. */
  readonly evictableBytes: number;
  /** The part of `bytes` that cannot be freed until the response ends, however long that takes. */
  readonly pinnedBytes: number;
  readonly isUploading: boolean;
  /** It holds a prompt that becomes evictable once it is sent, such as after a cluster's discovery. */
  readonly isSending: boolean;
  evict(): void;
}

/** Sums its consumers' bytes on demand, since a running total would drift when a request is cancelled silently. */
export class MemoryPool {
  /** When a waiting consumer last got its bytes. */
  lastDequeuedAt = 0;
  readonly #renewedAt = new Map<MemoryConsumer, number>();

  renewLease(consumer: MemoryConsumer, now: number): void {
    this.#renewedAt.set(consumer, now);
  }

  remove(consumer: MemoryConsumer): void {
    this.#renewedAt.delete(consumer);
  }

  getUsedBytes(now: number): number {
    return sumBytes(this.#listConsumers(now), ({ bytes }) => bytes);
  }

  /** The bytes that must stay free for other tenants if `consumer` grows, given its tenant's other requests. */
  getHeadroom(consumer: MemoryConsumer, now: number): number {
    return sumBytes(this.#listSiblings(consumer, now), getUnevictableBytes) / TENANT_TO_FREE_RATIO;
  }

  /** Whether `consumer` may pin `bytes` more of `capacity`. A tenant's only response always may. */
  canPin(consumer: MemoryConsumer, bytes: number, capacity: number, now: number): boolean {
    const siblingBytes = sumBytes(this.#listSiblings(consumer, now), getPinnedBytes);
    const freeBytes = capacity - sumBytes(this.#listConsumers(now), getPinnedBytes) - bytes;
    return siblingBytes === 0 || siblingBytes + consumer.pinnedBytes + bytes <= TENANT_TO_FREE_RATIO * freeBytes;
  }

  /** A tenant's largest upload may exceed its share. Otherwise uploads that fill the share would deadlock. */
  canUpload(consumer: MemoryConsumer, bytes: number, capacity: number, now: number): boolean {
    const uploads = this.#listSiblings(consumer, now).filter(({ isUploading }) => isUploading);
    if (uploads.every((upload) => upload.bytes <= (consumer.isUploading ? consumer.bytes : 0))) return true;
    return sumBytes(uploads, (upload) => upload.bytes) + consumer.bytes + bytes <= capacity * UPLOAD_FRACTION;
  }

  hasUnsentPrompts(now: number): boolean {
    return this.#listConsumers(now).some(({ isSending }) => isSending);
  }

  canShrinkTo(maxBytes: number, now: number): boolean {
    return sumBytes(this.#listConsumers(now), getUnevictableBytes) <= maxBytes;
  }

  /** Evicts the largest first, so that the fewest responses lose their ability to retry. */
  shrinkTo(maxBytes: number, now: number): void {
    let excessBytes = this.getUsedBytes(now) - maxBytes;
    if (excessBytes <= 0) return;
    const candidates = this.#listConsumers(now).map((consumer) => ({ consumer, bytes: consumer.evictableBytes }));
    for (const { consumer, bytes } of candidates.sort((a, b) => b.bytes - a.bytes)) {
      if (excessBytes <= 0 || bytes === 0) return;
      excessBytes -= bytes;
      consumer.evict();
    }
  }

  #listSiblings(consumer: MemoryConsumer, now: number): MemoryConsumer[] {
    return this.#listConsumers(now).filter((other) => other !== consumer && other.tenantId === consumer.tenantId);
  }

  #listConsumers(now: number): MemoryConsumer[] {
    for (const [consumer, renewedAt] of this.#renewedAt) if (now - renewedAt > LEASE_MS) this.remove(consumer);
    return [...this.#renewedAt.keys()];
  }
}

function getUnevictableBytes({ bytes, evictableBytes }: MemoryConsumer): number {
  return bytes - evictableBytes;
}

function getPinnedBytes({ pinnedBytes }: MemoryConsumer): number {
  return pinnedBytes;
}

function sumBytes(consumers: MemoryConsumer[], getBytes: (consumer: MemoryConsumer) => number): number {
  return consumers.reduce((total, consumer) => total + getBytes(consumer), 0);
}
