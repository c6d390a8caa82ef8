/**
 * Calls `onIdle` after a period without `restart`. A restart usually only updates the deadline, so it suits every
 * token.
 */
export class IdleTimer {
  readonly #onIdle: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #scheduledDeadline = 0;
  #deadline = 0;

  constructor(onIdle: () => void) {
    this.#onIdle = onIdle;
  }

  restart(timeoutMs: number): void {
    this.#deadline = Date.now() + timeoutMs;
    if (this.#timer === undefined || this.#deadline < this.#scheduledDeadline) this.#schedule(timeoutMs);
  }

  stop(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #schedule(timeoutMs: number): void {
    this.stop();
    this.#scheduledDeadline = this.#deadline;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#deadline > this.#scheduledDeadline) this.#schedule(this.#deadline - Date.now());
      else this.#onIdle();
    }, timeoutMs);
  }
}
