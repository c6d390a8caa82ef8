import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { startGateway } from "../../../src/self-host/gateway.ts";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { createTempDirectory, spawnServe } from "../../support/cli/launcher.ts";
import { Client } from "../../support/client.ts";
import { ADMIN_KEY } from "../../support/stack.ts";
import { loadBundle } from "../../support/worker/bundles.ts";

export const model = "deepseek-v4";
export const POLL_OPTIONS = { timeout: 20_000 };

/** A simulated cluster, a config and a state directory, on which a test can start several gateways in turn. */
export async function createFixture() {
  const cluster = await startSimulator({ family: model });
  cluster.script = () => ({ output: "Hello." });
  onTestFinished(() => cluster.close());
  const keys = { unlimited: createKey(), limited: createKey() };
  const config = {
    clusters: { eu: { url: cluster.url, region: "eu" } },
    models: {
      [model]: { price: { input: 1, output: 2 }, stable: "a", versions: { a: { family: model, clusters: ["eu"] } } },
    },
    tenants: {
      unlimited: { keyHashes: [keys.unlimited.hash] },
      limited: { keyHashes: [keys.limited.hash], limits: { monthlyUsd: 100 } },
    },
  };
  const stateDir = createTempDirectory();
  const env = { SLUICE_ADMIN_KEY: ADMIN_KEY };
  const createClients = (url: string) => ({
    unlimited: new Client(url, keys.unlimited.key),
    limited: new Client(url, keys.limited.key),
  });

  return {
    cluster,
    stateDir,
    createClients,
    /** `sluice serve`, in a process group of its own. */
    launchServe: () => spawnServe(["--state", stateDir], { env, files: { "sluice.yaml": JSON.stringify(config) } }),
    /** With the test's process as the launcher. */
    async startGateway() {
      const gateway = await startGateway({
        bundle: loadBundle(),
        config,
        stateDir,
        env,
        host: "127.0.0.1",
        port: 0,
        log() {},
      });
      onTestFinished(async () => {
        gateway.kill();
        await gateway.ended;
      });
      return { ...gateway, ...createClients(gateway.url) };
    },
    findDatabase(className: string) {
      const names = readdirSync(join(stateDir, className)).filter((name) => /^\w{64}\.sqlite$/.test(name));
      return join(stateDir, className, names[0]);
    },
  };
}

export async function getUsage(url: string, tenant: string) {
  const headers = { authorization: `Bearer ${ADMIN_KEY}` };
  return (await fetch(`${url}/admin/usage?from=2000-01-01&tenant=${tenant}`, { headers })).json();
}

export async function getHealthStatus(url: string) {
  return (await fetch(`${url}/healthz`)).status;
}

/** workerd and its watchdog. */
export function listChildren(launcherPid: number) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,comm="], { encoding: "utf8" }).trim().split("\n");
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, parentPid]) => Number(parentPid) === launcherPid)
    .map(([pid, , command]) => ({ pid: Number(pid), isWorkerd: command.endsWith("workerd") }));
}
