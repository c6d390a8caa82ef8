// The surroundings of a gateway, shared by the recorder and the test: simulated clusters, a webhook receiver, a clock.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type MockResponse, type RecordedCall, startSimulator } from "../../../src/simulator/simulator.ts";

export const SECRETS = {
  SLUICE_ADMIN_KEY: "test-admin-key-0123456789abcdef0123456789",
  CLUSTER_KEY: "test-cluster-key",
  WEBHOOK_SECRET: `whsec_${Buffer.from("test-webhook-secret-0123456789ab").toString("base64")}`,
};
export const REASONING = "Paris is in France.";
/** Long enough to give a sample of decode latency. */
const ANSWER = "word ".repeat(20).trim();

type WebhookEvent = { id: unknown; body: string };
export type Environment = Awaited<ReturnType<typeof startEnvironment>>;

export async function startEnvironment() {
  const options = { family: "deepseek-v4", apiKey: SECRETS.CLUSTER_KEY };
  const [stable, canary] = await Promise.all([startSimulator(options), startSimulator(options)]);
  stable.script = chooseReply;
  canary.script = (call) => (call.prompt.includes("FLAW") ? { output: "" } : chooseReply(call));

  const webhook = { status: 503, accepted: [] as WebhookEvent[], rejected: [] as WebhookEvent[] };
  const receiver = createServer(async (request, response) => {
    const event = { id: request.headers["webhook-id"], body: await text(request) };
    (webhook.status === 200 ? webhook.accepted : webhook.rejected).push(event);
    response.writeHead(webhook.status).end();
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const origins = {
    "http://stable.invalid": stable.url,
    "http://canary.invalid": canary.url,
    "http://webhook.invalid": `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`,
  };
  return {
    stable,
    canary,
    webhook,
    createPrelude: (startTime: string) => createPrelude(origins, Date.parse(startTime) - Date.now()),
    async close() {
      receiver.close().closeAllConnections();
      await Promise.all([stable.close(), canary.close()]);
    },
  };
}

function chooseReply({ prompt }: RecordedCall): MockResponse {
  if (prompt.includes("STALL")) return { output: ANSWER, after: 2, end: "stall" };
  return { output: prompt.endsWith("<think>") ? `${REASONING}</think>${ANSWER}` : ANSWER, tokenMs: 1, cachedTokens: 2 };
}

/**
 * Code to put before the Worker's bundle. It shifts the clock and alarms by `offsetMs`, and maps the config's origins
 * to local ports, so that stored data depends on neither the date nor a port.
 */
function createPrelude(origins: Record<string, string>, offsetMs: number): string {
  return `import { DurableObject as PreludeDurableObject } from "cloudflare:workers";
  {
    const [origins, offsetMs] = ${JSON.stringify([origins, offsetMs])};
    const [RealDate, realFetch] = [Date, fetch.bind(globalThis)];
    globalThis.Date = class extends RealDate {
      constructor(...parts) { super(...(parts.length > 0 ? parts : [Date.now()])); }
      static now() { return RealDate.now() + offsetMs; }
    };
    globalThis.fetch = (url, init) => {
      const { origin, pathname, search } = new URL(url);
      return realFetch(origins[origin] + pathname + search, init);
    };
    Object.defineProperty(PreludeDurableObject.prototype, "ctx", {
      set(state) {
        const setAlarm = state.storage.setAlarm.bind(state.storage);
        state.storage.setAlarm = (time) => setAlarm(time - offsetMs);
        Object.defineProperty(this, "ctx", { value: state });
      },
    });
  }
  `;
}
