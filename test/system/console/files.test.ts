import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { buildAdminConfig } from "../../support/admin/harness.ts";
import { ADMIN_KEY, useGateway } from "../../support/stack.ts";
import { loadBundle } from "../../support/worker/bundles.ts";

const { url } = await useGateway(buildAdminConfig());
const FILES = { "": "text/html", "/": "text/html", "/main.js": "text/javascript", "/style.css": "text/css" };

it.each(Object.entries(FILES))(
  "serves /console%s without authentication, with a strict content security policy",
  async (path, type) => {
    const response = await fetch(`${url}/console${path}`);
    expect(response.status).toBe(200);
    expect(response.headers.get("content-type")).toContain(type);
    const policy = response.headers.get("content-security-policy");
    expect(policy).toContain("default-src 'none'");
    expect(policy).toContain("frame-ancestors 'none'");
    expect(policy).not.toMatch(/unsafe|\*|:/);
    expect(await response.text()).not.toContain(ADMIN_KEY);
  },
);

it("returns 304 for a script with a matching ETag", async () => {
  const etag = (await fetch(`${url}/console/main.js`)).headers.get("etag");
  expect((await fetch(`${url}/console/main.js`, { headers: { "if-none-match": etag } })).status).toBe(304);
});

it("is disabled without an admin key", async () => {
  const stateDir = await mkdtemp(join(tmpdir(), "sluice-test-"));
  const gateway = await startGateway({
    bundle: loadBundle(),
    config: buildAdminConfig(),
    host: "127.0.0.1",
    port: 0,
    stateDir,
    env: {},
    log() {},
  });
  onTestFinished(async () => {
    await gateway.stop();
    await rm(stateDir, { recursive: true });
  });
  for (const path of Object.keys(FILES)) {
    const response = await fetch(`${gateway.url}/console${path}`);
    expect(response.status).toBe(404);
    expect(await response.text()).toContain("Set SLUICE_ADMIN_KEY");
  }
});
