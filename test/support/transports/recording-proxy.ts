import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

// biome-ignore lint/suspicious/noExplicitAny: tests read bodies of every shape
export type Body = Record<string, any>;

export interface RecordingProxy {
  url: string;
  /** Every POST, oldest first. */
  posts: { path: string; body: Body }[];
  /** Handlers by path. Other paths are forwarded to `target`, or return 404 if there is no target. */
  routes: Record<string, (body: Body) => Response | Promise<Response>>;
  close(): void;
}

/** Starts a mock upstream on 127.0.0.1 that records its requests. */
export async function startRecordingProxy(routes: RecordingProxy["routes"], target?: string): Promise<RecordingProxy> {
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const { url: path = "", method } = request;
    const bodyText = await text(request);
    const body = bodyText ? JSON.parse(bodyText) : {};
    if (bodyText) proxy.posts.push({ path, body });
    const upstreamResponse =
      (await proxy.routes[path]?.(body)) ??
      (target
        ? await fetch(target + path, { method, body: bodyText || undefined })
        : new Response(null, { status: 404 }));
    response.writeHead(upstreamResponse.status, {
      "content-type": upstreamResponse.headers.get("content-type") ?? "text/plain",
    });
    response.end(await upstreamResponse.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const proxy: RecordingProxy = { url, posts: [], routes, close: () => server.close().closeAllConnections() };
  return proxy;
}

export function getLastPost({ posts }: RecordingProxy): RecordingProxy["posts"][number] {
  const post = posts.at(-1);
  if (!post) throw new Error("The upstream received no POST request.");
  return post;
}

/** A string event is sent verbatim. */
export function createSseResponse(events: (object | string)[], status = 200): Response {
  const lines = events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  return new Response(lines.join(""), { status, headers: { "content-type": "text/event-stream" } });
}
