import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";

/** Calls the Worker's `/launcher` routes. */
export class LauncherClient {
  readonly #url: string;
  readonly #key: string;

  constructor(url: string, key: string) {
    this.#url = url;
    this.#key = key;
  }

  post<Result>(route: string, body?: unknown): Promise<Result> {
    return this.openRequest<Result>(route).finish(body);
  }

  /** Sends the headers now, and the body on `finish`. */
  openRequest<Result>(route: string): { finish(body?: unknown): Promise<Result> } {
    const headers = { authorization: `Bearer ${this.#key}` };
    const outgoing = request(`${this.#url}/launcher/${route}`, { method: "POST", headers, agent: false });
    const responded = once(outgoing, "response") as Promise<[IncomingMessage]>;
    // If workerd exits before `finish`, its exit status reports that.
    responded.catch(() => {});
    outgoing.flushHeaders();
    return {
      async finish(body): Promise<Result> {
        outgoing.end(JSON.stringify(body));
        const [response] = await responded;
        const result = (await json(response)) as Result & { error?: { message: string } };
        if (result.error) throw new Error(result.error.message);
        return result;
      },
    };
  }
}
