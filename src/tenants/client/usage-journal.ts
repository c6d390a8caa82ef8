// The Worker's side of the usage journal. `sluice serve` makes the journal file workerd's stdout, because
// `console.log` is the only synchronous write that a Worker has. On Cloudflare the journal is never opened.

import type { RecordedEntry, RowEntry } from "../journal-format.ts";
import type { UsageRow } from "../usage-counts.ts";

const POLL_INTERVAL_MS = 2;

export class UsageJournal {
  readonly #write: (text: string) => void;
  /** By batch id: the latest line of each row that the ledger has not confirmed. */
  readonly #pendingLines = new Map<string, Map<UsageRow, string>>();
  #sequence = 0;
  /** Each line starts with a newline, so that it is never joined to a partial one. */
  #buffer = "";
  #isPaused = false;

  constructor(write: (text: string) => void) {
    this.#write = write;
  }

  /** Writes the current totals of `row`, at once unless the journal is paused. */
  append(batchId: string, tenantId: string, row: UsageRow): void {
    const line = formatLine({ sequence: this.#sequence++, batchId, tenantId, row });
    const lines = this.#pendingLines.get(batchId) ?? new Map();
    this.#pendingLines.set(batchId, lines.set(row, line));
    this.#buffer += line;
    if (!this.#isPaused) this.#flush();
  }

  /** The marker is written with the next entry. Until then the ledger gets no newer rows, and so keeps this id. */
  markRecorded(batchId: string): void {
    if (this.#pendingLines.delete(batchId)) this.#buffer += formatLine({ recordedBatchId: batchId });
  }

  /** Resolves once all entries so far are written. Undefined if they already are. */
  waitUntilWritten(): Promise<void> | undefined {
    return this.#isPaused ? this.#waitForResume() : undefined;
  }

  /** Stops writing, so that the launcher can truncate the file. Returns the entries that it must keep. */
  pause(): string {
    this.#isPaused = true;
    return [...this.#pendingLines.values()].flatMap((lines) => [...lines.values()]).join("");
  }

  resume(): void {
    this.#isPaused = false;
    if (this.#buffer) this.#flush();
  }

  /** Polls, because workerd cancels a request that waits only for another request's promise. */
  async #waitForResume(): Promise<void> {
    while (this.#isPaused) await scheduler.wait(POLL_INTERVAL_MS);
  }

  #flush(): void {
    this.#write(this.#buffer);
    this.#buffer = "";
  }
}

/** Reserves stdout for the journal. All other output goes to stderr from here on. */
export function openJournal(): UsageJournal {
  const journal = new UsageJournal(console.log.bind(console));
  console.log = console.warn;
  return journal;
}

function formatLine(entry: RowEntry | RecordedEntry): string {
  return `\n${JSON.stringify(entry)}`;
}
