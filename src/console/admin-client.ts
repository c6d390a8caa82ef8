import { EventSourceParserStream } from "eventsource-parser/stream";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { iteratePages } from "../control/contract/iterate-pages.ts";
import type { Paged } from "../control/contract/pages.ts";

export type Query = Record<string, string | undefined>;

interface ClientListener {
  /** Called when the gateway rejects the admin key with a 401. */
  onUnauthorized(): void;
  onMutation(notice: string): void;
}

const HTTP_ACCEPTED = 202;
const PENDING_NOTICE = "The change is saved, but has not propagated to every API key yet. The gateway will retry.";

/** Template tag that percent-encodes each interpolated value as one path segment. */
export function encodePath(parts: TemplateStringsArray, ...segments: string[]): string {
  return String.raw(parts, ...segments.map(encodeURIComponent));
}

/** Appends `query` to `base`, omitting undefined and empty values. */
export function appendQuery(base: string, query: Query): string {
  const entries = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return entries.length > 0 ? `${base}?${new URLSearchParams(entries)}` : base;
}

/** Admin API client for one admin key. An error response is thrown with the gateway's message. */
export class AdminClient {
  readonly #key: string;
  readonly #listener?: ClientListener;

  constructor(key: string, listener?: ClientListener) {
    this.#key = key;
    this.#listener = listener;
  }

  async fetchJson<Body>(route: string, signal?: AbortSignal): Promise<Body> {
    return (await this.#sendRequest("GET", route, undefined, signal)).json();
  }

  fetchPages<Body extends Paged>(route: string, query: Query, signal: AbortSignal): AsyncGenerator<Body> {
    return iteratePages((cursor) => this.fetchJson<Body>(appendQuery(route, { ...query, cursor }), signal));
  }

  /** Sends a mutation. `notice` is the success message shown to the operator. */
  async sendMutation<Body>(method: "POST" | "DELETE", route: string, notice: string, body?: object): Promise<Body> {
    const response = await this.#sendRequest(method, route, JSON.stringify(body));
    this.#listener?.onMutation(response.status === HTTP_ACCEPTED ? PENDING_NOTICE : notice);
    return response.json();
  }

  async streamEvents<Event>(
    route: string,
    json: string,
    signal: AbortSignal,
    onEvent: (event: Event) => void,
  ): Promise<void> {
    const response = await this.#sendRequest("POST", route, json, signal);
    await response.body
      ?.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .pipeTo(new WritableStream({ write: ({ data }) => onEvent(JSON.parse(data)) }));
  }

  async #sendRequest(method: string, route: string, body?: string, signal?: AbortSignal): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#key}`, "content-type": "application/json" };
    const response = await fetch(`/admin${route}`, { method, headers, body, signal }).catch((cause) =>
      Promise.reject(new Error("The gateway cannot be reached.", { cause })),
    );
    if (response.ok) return response;
    if (response.status === 401) {
      this.#listener?.onUnauthorized();
      throw new Error("Invalid admin key (HTTP 401).");
    }
    // A reverse proxy in front of the gateway may return a non-JSON error page.
    const errorBody = await response.json<{ error?: { message?: string } }>().catch(() => undefined);
    throw new Error(errorBody?.error?.message ?? `The gateway returned HTTP ${response.status}.`);
  }
}

export const ApiContext = createContext(new AdminClient(""));

export function useApi(): AdminClient {
  return useContext(ApiContext);
}
