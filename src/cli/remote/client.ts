import { iteratePages } from "../../control/contract/iterate-pages.ts";
import type { Page, Paged } from "../../control/contract/pages.ts";
import { CommandError, EXIT_CODES } from "../errors.ts";
import { printNotice } from "../terminal/output.ts";

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Query = Record<string, string | number | boolean | undefined>;

/** Long enough to apply the largest config. */
const TIMEOUT_MS = 120_000;
const PAGE_SIZE = 500;

/** A network error, timeout or 5xx response. A retry may succeed. */
export class GatewayUnavailableError extends CommandError {}

/** Template tag that encodes each interpolated value as one URL path segment. */
export function encodePath(parts: TemplateStringsArray, ...segments: string[]): string {
  // URL normalization removes "." and ".." however they are encoded. Like an empty segment, they would change the
  // route.
  const invalidSegment = segments.find((segment) => /^\.{0,2}$/.test(segment));
  if (invalidSegment !== undefined) throw new CommandError(`"${invalidSegment}" is not a valid name.`);
  return String.raw(parts, ...segments.map(encodeURIComponent));
}

export class AdminClient {
  readonly url: string;
  readonly #key: string;

  constructor(url: string, key = process.env.SLUICE_ADMIN_KEY ?? "") {
    this.url = url;
    this.#key = key.trim();
    if (!this.#key)
      throw new CommandError("Set SLUICE_ADMIN_KEY to the gateway's admin key, in the environment or in .env.");
    // Validate here, because the error from `fetch` would contain the key.
    if (/[^ -~]/.test(this.#key))
      throw new CommandError("SLUICE_ADMIN_KEY contains a character that is not printable ASCII.");
  }

  get<Result>(route: string, query?: Query): Promise<Result> {
    return this.send("GET", route, undefined, query);
  }

  async send<Result>(method: Method, route: string, body?: unknown, query?: Query): Promise<Result> {
    return this.readJson(await this.sendRaw(method, route, JSON.stringify(body), query));
  }

  fetchPages<Result extends Paged>(route: string, query: Query): AsyncGenerator<Result> {
    return iteratePages((cursor) => this.get<Result>(route, { ...query, cursor }));
  }

  /** Returns the items of all pages. */
  async listAll<Item>(route: string): Promise<Item[]> {
    const items: Item[] = [];
    for await (const page of this.fetchPages<Page<Item>>(route, { limit: PAGE_SIZE })) items.push(...page.items);
    return items;
  }

  /** Throws unless the status is 2xx. A 202 also sets the exit code to `EXIT_CODES.pending`. */
  async sendRaw(method: Method, route: string, body?: string, query: Query = {}): Promise<Response> {
    const url = new URL(`${this.url}/admin${route}`);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, `${value}`);
    const headers = { authorization: `Bearer ${this.#key}` };
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { method, headers, body, signal, redirect: "manual" }).catch((error: Error) => {
      throw this.#createNetworkError(error, method);
    });
    if (!response.ok) throw await this.#readErrorResponse(response);
    if (response.status === 202 && process.exitCode !== EXIT_CODES.pending) {
      printNotice("The change is stored, but has not yet propagated to every API key. The gateway keeps retrying.");
      process.exitCode = EXIT_CODES.pending;
    }
    return response;
  }

  async readJson<Result>(response: Response): Promise<Result> {
    const text = await this.readText(response);
    try {
      return JSON.parse(text);
    } catch {
      throw this.#createUnexpectedResponseError(response);
    }
  }

  readText(response: Response): Promise<string> {
    return response.text().catch((error: Error) => {
      throw this.#createNetworkError(error);
    });
  }

  #createNetworkError(error: Error, method = "GET"): GatewayUnavailableError {
    const { code = "", message } = (error.cause ?? error) as NodeJS.ErrnoException;
    const wasSent = error.name === "TimeoutError" || ["UND_ERR_SOCKET", "ECONNRESET"].includes(code);
    const hint =
      wasSent && method !== "GET"
        ? "The request was sent, so the change may have been applied."
        : "Start it with `sluice serve`, or set its address with --url or SLUICE_URL.";
    return new GatewayUnavailableError(`Cannot reach the gateway at ${this.url}: ${message || code}.\n${hint}`);
  }

  async #readErrorResponse(response: Response): Promise<CommandError> {
    const body = (await response.json().catch(() => null)) as { error?: { message?: string } } | null;
    const message = body?.error?.message;
    if (!message) return this.#createUnexpectedResponseError(response);
    if (response.status === 401)
      return new CommandError(`The gateway at ${this.url} rejected the key in SLUICE_ADMIN_KEY.`);
    return response.status >= 500 ? new GatewayUnavailableError(message) : new CommandError(message);
  }

  #createUnexpectedResponseError({ status, headers }: Response): CommandError {
    const redirectHint = headers.has("location") ? ` It redirects to ${headers.get("location")}.` : "";
    const message = `${this.url} returned HTTP ${status} with a body that is not a Sluice admin API response.${redirectHint}`;
    return status >= 500 ? new GatewayUnavailableError(message) : new CommandError(message);
  }
}
