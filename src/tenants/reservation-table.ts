import { RESERVATION_TTL_MS } from "./ledger-messages.ts";
import type { KeyValueStore } from "./sliding-window.ts";

/** The quota reserved for an in-flight request. Stored, so its field names are fixed. */
interface Reservation {
  tokens: number;
  nanoUsd: number;
  /** `YYYY-MM`. The request is charged to the month in which it began, however long it runs. */
  month: string;
}

/** Stored. `hold` is the reservation; without it, the entry is a tombstone that makes a late renewal a no-op. */
export interface ReservationEntry {
  hold?: Reservation;
  expiresAt: number;
}

export interface ReservedTotals {
  requests: number;
  tokens: number;
  nanoUsd: number;
}

/** A tenant's reservations. Each operation takes amortized constant time. */
export class ReservationTable {
  readonly #store: KeyValueStore<ReservationEntry>;
  /** In order of expiry. */
  readonly #entries: Map<string, ReservationEntry>;
  #total: ReservedTotals = { requests: 0, tokens: 0, nanoUsd: 0 };

  constructor(store: KeyValueStore<ReservationEntry>) {
    this.#store = store;
    this.#entries = new Map([...store.entries()].sort(([, a], [, b]) => a.expiresAt - b.expiresAt));
    for (const { hold } of this.#entries.values()) this.#total = addToTotals(this.#total, hold, 1);
  }

  get(id: string): ReservationEntry | undefined {
    return this.#entries.get(id);
  }

  getTotalsExcluding(id: string): ReservedTotals {
    return addToTotals(this.#total, this.get(id)?.hold, -1);
  }

  set(id: string, reservation: Reservation | undefined, now: number): void {
    const entry = { hold: reservation, expiresAt: now + RESERVATION_TTL_MS };
    this.#store.set(id, entry);
    this.#removeEntry(id);
    this.#entries.set(id, entry);
    this.#total = addToTotals(this.#total, reservation, 1);
  }

  removeExpired(now: number): void {
    for (const [id, { expiresAt }] of this.#entries) {
      if (expiresAt > now) return;
      this.#store.delete(id);
      this.#removeEntry(id);
    }
  }

  #removeEntry(id: string): void {
    this.#total = this.getTotalsExcluding(id);
    this.#entries.delete(id);
  }
}

function addToTotals(totals: ReservedTotals, reservation: Reservation | undefined, sign: 1 | -1): ReservedTotals {
  if (!reservation) return totals;
  return {
    requests: totals.requests + sign,
    tokens: totals.tokens + sign * reservation.tokens,
    nanoUsd: totals.nanoUsd + sign * reservation.nanoUsd,
  };
}
