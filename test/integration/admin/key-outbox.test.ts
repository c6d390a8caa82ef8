import { globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, it, onTestFinished } from "vitest";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { createKey, getKeyId } from "../../../src/tenants/keys.ts";
import { buildAdminConfig } from "../../support/admin/harness.ts";
import { ADMIN_KEY } from "../../support/stack.ts";
import { loadBundle } from "../../support/worker/bundles.ts";

const FAIL_TWICE = `
  CREATE TABLE failures AS SELECT 2 AS remaining;
  CREATE TRIGGER fail BEFORE INSERT ON grants WHEN (SELECT remaining FROM failures) > 0
  BEGIN UPDATE failures SET remaining = remaining - 1; SELECT RAISE(FAIL, 'simulated shard fault'); END;`;

it("reports a revocation as pending while its shard fails, and retries it automatically", async () => {
  const { key, hash } = createKey();
  const stateDir = mkdtempSync(join(tmpdir(), "sluice-test-"));
  const config = buildAdminConfig({ acme: { keyHashes: [hash] } });
  const startWithEnv = (env: Record<string, string>) =>
    startGateway({ bundle: loadBundle(), config, host: "127.0.0.1", port: 0, stateDir, env, log: () => {} });
  let gateway = await startWithEnv({});
  onTestFinished(async () => {
    await gateway.stop();
    rmSync(stateDir, { recursive: true });
  });
  const getStatus = async (method: string, path: string, apiKey: string) =>
    (await fetch(gateway.url + path, { method, headers: { authorization: `Bearer ${apiKey}` } })).status;
  const revokeKey = () => getStatus("DELETE", `/admin/tenants/acme/keys/${getKeyId(hash)}`, ADMIN_KEY);
  expect(await revokeKey(), "without an admin key, the API is off").toBe(404);

  await gateway.stop();
  for (const file of globSync(join(stateDir, "**/*.sqlite"))) {
    const database = new DatabaseSync(file);
    if (database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'grants'").get()) database.exec(FAIL_TWICE);
    database.close();
  }
  gateway = await startWithEnv({ SLUICE_ADMIN_KEY: ADMIN_KEY });

  expect(await getStatus("GET", "/v1/models", key)).toBe(200);
  expect(await revokeKey()).toBe(202);
  await expect.poll(() => getStatus("GET", "/v1/models", key), { interval: 250 }).toBe(401);
  expect(await revokeKey()).toBe(200);
});
