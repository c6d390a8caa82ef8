/** An HTTP client that follows a plan's `behavior`. */
import { once } from "node:events";
import { type ClientRequest, type IncomingMessage, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { API_CLIENTS, type ReceivedOutput } from "./api-clients.ts";
import type { RequestPlan } from "./plan.ts";

export interface ClientResult extends ReceivedOutput {
  status?: number;
  /** When the client deliberately closed its connection. */
  disconnectedAt?: number;
  /** The read error, if the client did not disconnect deliberately. */
  failure?: string;
  endedAt: number;
}

const IDLE_TIMEOUT_MS = 60_000;
/** A slow client reads nothing for longer than the clusters' `stallSeconds`, and then reads about 1 MB/s. */
const SLOW_START_MS = 8000;
const SLOW_CHARS_PER_MS = 1000;

/** Encodes `requestNumber` as the trace id, which the gateway logs even if it sends no response. */
export function buildTraceparent(requestNumber: number): string {
  return `00-${(requestNumber + 1).toString(16).padStart(32, "0")}-0000000000000001-00`;
}

/**
 * An unresponsive client reads nothing until `dropped` resolves, and then disconnects. `dropped` resolves with the log
 * line if the gateway dropped the client, and with undefined on a timeout.
 */
export async function sendRequest(
  url: string,
  key: string,
  plan: RequestPlan,
  dropped: Promise<unknown>,
): Promise<ClientResult> {
  const { model, stream, behavior, requestNumber } = plan;
  const result: ClientResult = { reasoning: "", content: "", arguments: "", endedAt: 0 };
  const body = Buffer.from(JSON.stringify({ model, stream, ...API_CLIENTS[plan.api].buildBody(plan) }));
  const headers = {
    authorization: `Bearer ${key}`,
    traceparent: buildTraceparent(requestNumber),
    "content-length": body.length,
  };
  const clientRequest = request(url + API_CLIENTS[plan.api].path, { method: "POST", headers });
  clientRequest.on("error", () => {});
  if (behavior !== "unresponsive")
    clientRequest.setTimeout(IDLE_TIMEOUT_MS, () =>
      clientRequest.destroy(new Error(`no data for ${IDLE_TIMEOUT_MS} ms`)),
    );
  if (behavior === "drops its upload") clientRequest.write(body.subarray(0, body.length >> 1));
  else clientRequest.end(body);

  const disconnect = (): void => {
    result.disconnectedAt = performance.now();
    if (behavior === "resets") clientRequest.socket?.resetAndDestroy();
    clientRequest.destroy();
  };
  const disconnectsEarly = behavior === "resets" || behavior === "closes" || behavior === "drops its upload";
  const timer = disconnectsEarly ? setTimeout(disconnect, plan.disconnectAfterMs) : undefined;
  if (behavior === "unresponsive")
    void dropped.then((line) => {
      if (!line) result.failure = "a timeout waiting for the gateway to drop the unresponsive client";
      disconnect();
    });
  try {
    await readResponse(clientRequest, plan, result, dropped);
  } catch (error) {
    if (result.disconnectedAt === undefined) result.failure = String(error);
  }
  clearTimeout(timer);
  result.endedAt = performance.now();
  return result;
}

async function readResponse(
  clientRequest: ClientRequest,
  plan: RequestPlan,
  result: ClientResult,
  dropped: Promise<unknown>,
): Promise<void> {
  const [response] = (await once(clientRequest, "response")) as [IncomingMessage];
  const { parseData } = API_CLIENTS[plan.api];
  result.status = response.statusCode;
  response.on("error", () => {});
  if (plan.behavior === "unresponsive") return void (await dropped);
  if (plan.behavior === "slow") await sleep(SLOW_START_MS);

  const events = createParser({ onEvent: ({ data }) => parseData(result, data) });
  let bodyText = "";
  for await (const chunk of response.setEncoding("utf8")) {
    if (plan.stream) events.feed(chunk);
    else bodyText += chunk;
    if (plan.behavior === "slow") await sleep(chunk.length / SLOW_CHARS_PER_MS);
  }
  if (bodyText && result.status === 200) parseData(result, bodyText);
}
