import type { Environment } from "../python.ts";
import { mapMessages, type Request } from "./request.ts";

/** A prompt and its images in order, or the encoder's error message. */
export type Rendering = { prompt: string; images?: string[] } | { error: string };

/** A third-party encoder for a family. */
export interface Reference {
  label: string;
  /** Defaults to `ENCODERS`. */
  environment?: Environment;
  /** Set if the encoder is unavailable. */
  skipReason?: string;
  /** Returns the name of a function in `driver.py`, with its arguments. */
  buildDriverRequest(request: Request): { encoder: string };
  differences: Difference[];
  /** Errors for requests that the reference rejects and Sluice accepts. Their prompts cannot be compared. */
  knownErrors: RegExp[];
}

/**
 * An intentional difference from the reference. It does not exempt a case: after the reference's request or prompt is
 * transformed, every byte must match.
 */
export interface Difference {
  reason: string;
  transformRequest?(request: Request): Request;
  transformPrompt?(prompt: string, original: Request): string;
}

/** Makes a message non-empty for the reference, and is then removed from its prompt. */
export const PLACEHOLDER = "\ue000";

export const namedToolOnly: Difference = {
  reason: "a named choice shows only that tool",
  transformRequest(request) {
    const choice = request.tool_choice;
    if (typeof choice !== "object") return request;
    return {
      ...request,
      tools: request.tools?.filter((tool) => tool.function.name === choice.function.name),
      messages: request.messages.filter((message) => !message.tools),
    };
  },
};

export const developerAsSystem: Difference = {
  reason: "a developer message is a system message, as in SGLang",
  transformRequest: (request) =>
    mapMessages(request, (message) => (message.role === "developer" ? { ...message, role: "system" } : message)),
};
