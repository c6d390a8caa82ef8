import { setTimeout as sleep } from "node:timers/promises";
import type { LauncherClient } from "../launcher-client.ts";
import type { StateDirectory } from "./directory.ts";

const CHECK_INTERVAL_MS = 500;
/** A scan blocks the launcher for about 8 ms per 1,000 databases. It may take this fraction of the time. */
const MAX_SCAN_TIME_FRACTION = 0.05;
/** About 15,000 requests. */
const MAX_LOG_BYTES = 4 * 1024 * 1024;

/** Watches the state directory of a running gateway, and compacts its journal. */
export class StateMonitor {
  readonly #state: StateDirectory;
  readonly #client: LauncherClient;
  readonly #log: (line: string) => void;
  #isWritable = true;
  #nextScanAt = 0;

  constructor(state: StateDirectory, client: LauncherClient, log: (line: string) => void) {
    this.#state = state;
    this.#client = client;
    this.#log = log;
  }

  /** Runs until `signal` aborts. Rejects if a database is damaged. */
  async run(signal: AbortSignal): Promise<void> {
    while (await sleep(CHECK_INTERVAL_MS, true, { signal }).catch(() => false)) {
      if (performance.now() >= this.#nextScanAt) this.#scanDatabases();
      await this.#checkStorage().catch((error: unknown) => this.#logEvent("journal-error", error));
    }
  }

  /** Replaces the journal with the usage that no ledger has recorded yet. */
  async writeCheckpoint(): Promise<void> {
    try {
      const { entries } = await this.#client.post<{ entries: string }>("journal/pause");
      await this.#state.journal.writeCheckpoint(entries);
    } finally {
      await this.#client.post("journal/resume");
    }
  }

  #scanDatabases(): void {
    const startedAt = performance.now();
    this.#state.databases.assertNoneShrank();
    try {
      this.#state.databases.addNewDatabases();
    } catch {
      // The write probe reports a full disk, and the next scan retries.
    }
    this.#nextScanAt = startedAt + (performance.now() - startedAt) / MAX_SCAN_TIME_FRACTION;
  }

  async #checkStorage(): Promise<void> {
    const wasWritable = this.#isWritable;
    const error = await this.#findWriteError();
    const isWritable = !error;
    if (isWritable !== wasWritable) {
      await this.#client.post("storage", { isWritable });
      this.#isWritable = isWritable;
      this.#logEvent(isWritable ? "state-writable" : "state-unwritable", error);
    }
    // workerd ignores a failed append, so on a full disk only a checkpoint saves the usage of open requests.
    const mayHaveLostAppends = !isWritable || !wasWritable;
    if (mayHaveLostAppends || (await this.#state.journal.log.stat()).size > MAX_LOG_BYTES) await this.writeCheckpoint();
  }

  async #findWriteError(): Promise<unknown> {
    try {
      await this.#state.probeWrite();
      return undefined;
    } catch (error) {
      return error;
    }
  }

  #logEvent(event: string, error: unknown): void {
    this.#log(JSON.stringify({ event, cause: error ? String(error) : undefined }));
  }
}
