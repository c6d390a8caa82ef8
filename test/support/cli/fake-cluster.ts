// A simulated cluster that answers the doctor's probes, behind a proxy that can modify any request or response.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { getFamily } from "../../../src/families/registry.ts";
import { type SimulatorOptions, startSimulator } from "../../../src/simulator/simulator.ts";

// biome-ignore lint/suspicious/noExplicitAny: route handlers modify bodies of any shape.
type Body = any;
type RouteHandler = (body: Body, forward: (body: Body) => Promise<Response>) => Response | Promise<Response>;
export type Routes = Record<string, RouteHandler>;

/** The random word that the doctor's grammar requires. */
export const findRequiredWord = (body: unknown) => JSON.stringify(body).match(/"([0-9a-f]{12})\\*"/)?.[1];

export const respondNotFound: RouteHandler = () => new Response(null, { status: 404 });

/** Mutates the request body before it is forwarded. */
export const modifyRequest =
  (change: (body: Body) => unknown): RouteHandler =>
  (body, forward) => {
    change(body);
    return forward(body);
  };

/** Merges the result of `change` into the JSON response. */
export const modifyResponse =
  (change: (responseBody: Body, body: Body) => object): RouteHandler =>
  async (body, forward) => {
    const responseBody = (await (await forward(body)).json()) as object;
    return Response.json({ ...responseBody, ...change(responseBody, body) });
  };

export async function startFakeCluster(options: Partial<SimulatorOptions> = {}, routes: Routes = {}) {
  const { family = "deepseek-v4" } = options;
  const simulator = await startSimulator({ frames: "incremental", cacheReport: true, ...options, family });
  const { renderAssistantOutput: speak } = getFamily(family);
  const cached = new Set<string>();
  simulator.script = ({ body, prompt, promptTokens }) => {
    const cacheKey = `${body.cache_salt} ${prompt}`;
    const cachedTokens = cached.has(cacheKey) ? promptTokens - 1 : 0;
    cached.add(cacheKey);
    const call = { name: "say_word", arguments: JSON.stringify({ word: findRequiredWord(body) ?? "hello" }) };
    const content = findRequiredWord(body) ? call.arguments : "one two three";
    const turn = prompt.includes("say_word") ? { content: "", calls: [call] } : { content, calls: [] };
    return { output: speak({ reasoning: "", ...turn }, false), cachedTokens };
  };

  const proxy = createServer(async (request, response) => {
    const { method, url = "", headers } = request;
    const forward = (body: Body) =>
      fetch(simulator.url + url, {
        method,
        headers: { authorization: headers.authorization ?? "" },
        body: JSON.stringify(body),
      });
    const body = method === "POST" ? JSON.parse(await text(request)) : undefined;
    const upstreamResponse = await (routes[url] ? routes[url](body, forward) : forward(body));
    response.writeHead(upstreamResponse.status).end(await upstreamResponse.text());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const close = () => new Promise((resolve) => proxy.close(resolve).closeAllConnections());
  onTestFinished(async () => void (await Promise.all([close(), simulator.close()])));
  return { url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, simulator, close };
}
