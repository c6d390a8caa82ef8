import QuickLRU from "quick-lru";

const QUARANTINE_MS = 180_000;
const MAX_TENANTS = 250;
const MAX_PROMPTS_PER_TENANT = 100;

/**
 * Identifies a prompt that may crash clusters. The digest is expensive, so a lookup computes it only if `size` matches.
 */
export interface RequestFingerprint {
  tenant: string;
  size: number;
  computeDigest(): string;
}

/** When each entry expires, by size and by digest. */
type Expiries = QuickLRU<number | string, number>;

/**
 * Blocks prompts during which clusters failed mid-stream. Each isolate has one instance. Each tenant has its own
 * entries, so that it cannot block another's prompt, evict another's entries, or cause another's prompts to be hashed.
 */
export class Quarantine {
  readonly #tenants = new QuickLRU<string, Expiries>({ maxSize: MAX_TENANTS });
  #lastExpiry = 0;

  add(fingerprint: RequestFingerprint, now: number): void {
    if (now >= this.#lastExpiry) this.#tenants.clear();
    this.#lastExpiry = now + QUARANTINE_MS;
    const expiries = this.#tenants.get(fingerprint.tenant) ?? new QuickLRU({ maxSize: 2 * MAX_PROMPTS_PER_TENANT });
    expiries.set(fingerprint.size, this.#lastExpiry).set(fingerprint.computeDigest(), this.#lastExpiry);
    this.#tenants.set(fingerprint.tenant, expiries);
  }

  isQuarantined(fingerprint: RequestFingerprint, now: number): boolean {
    const expiries = now < this.#lastExpiry ? this.#tenants.get(fingerprint.tenant) : undefined;
    if (!expiries) return false;
    return now < (expiries.get(fingerprint.size) ?? 0) && now < (expiries.get(fingerprint.computeDigest()) ?? 0);
  }
}
