import type { Event, Usage } from "../../core/events.ts";

/** Where a response's events go: to a client, to the playground, or nowhere for a shadow. */
export interface OutputSink {
  /** Once true, the response can no longer move to another version. */
  readonly hasSentOutput: boolean;
  /** Called for each attempt once it is admitted. Calls `onDisconnect` at once if the client has already left. */
  open(onDisconnect: () => void): void;
  /** Called once the attempt has run for `elapsedMs`. A shorter one needs no heartbeat timer. */
  scheduleHeartbeat?(elapsedMs: number): void;
  addEvent(choiceIndex: number, event: Event): void;
  /** Receives the model's text before it is split. */
  onRawText?(text: string): void;
  hasSentChoice(choiceIndex: number): boolean;
  /** Lets a choice restart, if none of its events has been sent. */
  discardPendingEvents(choiceIndex: number): void;
  /** Called after the frames of each read. A returned promise applies backpressure. */
  flush(): Promise<void> | undefined;
  /** Called only if every choice succeeded. */
  end?(usage: Usage): void;
}
