import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { buildRolloutConfig } from "../../support/admin/harness.ts";
import { ADMIN_KEY } from "../../support/stack.ts";
import { loadBundle } from "../../support/worker/bundles.ts";

const SECRET = `whsec_${randomBytes(32).toString("base64")}`;
const received: { path?: string; headers: Record<string, string>; body: string; status: number }[] = [];
let status = 307;
const receiver = createServer(async (request, response) => {
  const body = await text(request);
  received.push({ path: request.url, headers: request.headers as Record<string, string>, body, status });
  response.writeHead(status, { location: "/elsewhere" }).end();
}).listen(0, "127.0.0.1");
await once(receiver, "listening");
const stateDir = mkdtempSync(join(tmpdir(), "sluice-test-"));
afterAll(() => {
  receiver.close();
  rmSync(stateDir, { recursive: true });
});

function startWithSecret(HOOK: string | undefined, secretEnv = "HOOK") {
  const webhook = { url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/hook`, secretEnv };
  const config = { ...buildRolloutConfig("modèle", { canary: { version: "b" } }), webhook };
  const env = { HOOK, SLUICE_ADMIN_KEY: ADMIN_KEY };
  return startGateway({ bundle: loadBundle(), config, host: "127.0.0.1", port: 0, stateDir, env, log: () => {} });
}

it("rejects a secret that is missing, malformed or the admin key", async () => {
  await expect(startWithSecret(undefined)).rejects.toThrow("The webhook needs the environment variable HOOK");
  await expect(startWithSecret("hunter2")).rejects.toThrow("HOOK must be whsec_");
  await expect(startWithSecret(SECRET, "SLUICE_ADMIN_KEY")).rejects.toThrow("the gateway's own key");
});

it("sends signed events in order, through failures and a restart, and follows no redirect", async () => {
  let gateway = await startWithSecret(SECRET);
  onTestFinished(() => gateway.stop());
  for (const command of ["pause", "rollback"]) {
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    await fetch(`${gateway.url}/admin/rollouts/modèle/${command}`, { method: "POST", headers });
  }
  await expect.poll(() => received.length).toBeGreaterThan(1);
  await gateway.stop();
  status = 204;
  gateway = await startWithSecret(SECRET);
  const getAccepted = () => received.filter((delivery) => delivery.status === 204);
  await expect.poll(() => getAccepted().length).toBe(3);

  expect(getAccepted().map(({ body, headers }) => new Webhook(SECRET).verify(body, headers))).toMatchObject([
    { type: "rollout.start", data: { model: "modèle", state: "running", percent: 5, actor: "launcher" } },
    { type: "rollout.pause", data: { state: "paused", actor: "admin" } },
    { type: "rollout.rollback", data: { state: "rolled-back", version: "b" } },
  ]);
  expect(new Set(received.map(({ path }) => path))).toEqual(new Set(["/hook"]));
  expect(new Set(received.slice(0, -2).map(({ headers }) => headers["webhook-id"])).size).toBe(1);
});
