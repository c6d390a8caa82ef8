import type { Event, Usage } from "./events.ts";

/** The events that the playground endpoint streams after the rendered prompt. */
export type PlaygroundEvent =
  | Event
  | { type: "raw"; text: string }
  | { type: "done"; usage: Usage; cluster?: string; flaws: string[] }
  | { type: "error"; message: string };
