import { SECRETS } from "./environment.ts";

/** Uses only the HTTP API, so it works with any release. */
export class GatewayClient {
  readonly #url: string;

  constructor(url: string) {
    this.#url = url;
  }

  sendRequest(key: string, method: string, path: string, body?: object | string, headers = {}) {
    return fetch(this.#url + path, {
      method,
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json", ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  }

  /** Returns the parsed body, or its text if it is not JSON. Throws unless the status is 2xx. */
  async callAdmin(method: string, path: string, body?: object | string) {
    const response = await this.sendRequest(SECRETS.SLUICE_ADMIN_KEY, method, `/admin${path}`, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} returned ${response.status}: ${text}`);
    return response.headers.get("content-type")?.includes("application/json") ? JSON.parse(text) : text;
  }

  async sendChat(key: string, { model = "main", session = "default", content = "Hi" } = {}) {
    const body = { model, messages: [{ role: "user", content }] };
    const response = await this.sendRequest(key, "POST", "/v1/chat/completions", body, { "x-session-id": session });
    const { error } = await response.json();
    return { status: response.status, version: response.headers.get("x-sluice-version"), errorCode: error?.code };
  }

  async readExport() {
    let lines = "";
    for (let query = ""; ; ) {
      const page = await this.sendRequest(SECRETS.SLUICE_ADMIN_KEY, "GET", `/admin/export${query}`);
      if (!page.ok) throw new Error(`GET /export returned ${page.status}: ${await page.text()}`);
      lines += await page.text();
      if (!page.headers.has("x-next-cursor")) return lines;
      query = `?cursor=${page.headers.get("x-next-cursor")}`;
    }
  }
}
