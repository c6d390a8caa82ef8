import type { Tool } from "../core/conversation.ts";
import type { Channel } from "../core/events.ts";

/** The state in which the end of the prompt leaves the model. */
export interface StartState {
  channel: Channel;
  /** A prefill has already written text to `channel`, so a leading newline is text and not framing. */
  midText: boolean;
}

export type DeclaredTool = Pick<Tool, "name" | "parameters"> & Partial<Pick<Tool, "strict">>;

export interface SplitOptions {
  start: StartState;
  /** Every tool that the request declared. If empty, tool call markup is not parsed as calls. */
  tools: DeclaredTool[];
  /** A call to one of these names is parsed and discarded. */
  blockedToolNames: ReadonlySet<string>;
  /** Calls beyond this count are parsed and discarded. */
  maxCalls: number;
  stop: string[];
  /**
   * Whether a grammar guarantees well-formed JSON in argument values and in the answer. If so, a marker inside a JSON
   * string is data.
   */
  constrainedJson?: { values: boolean; answer: boolean };
}
