// Writes the fixtures in 0.1.0/. Usage: node scripts/tool.js node test/system/upgrade/record.ts CHECKOUT
//
// CHECKOUT is commit 5cedcf1 with its dependencies installed. Its gateway runs scenario.ts on workerd against simulated
// clusters, with only the prelude of environment.ts added. The admin API's responses and an export are then recorded,
// and workerd is killed, so that the state directory still holds the reservation of a running request.
// Run it again only to extend the scenario: a failing test calls for a migration, not for new fixtures.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { registerHooks } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { create as createArchive } from "tar";
import { SECRETS, startEnvironment } from "./environment.ts";
import { GatewayClient } from "./gateway-client.ts";
import { FIRST_CONFIG, runScenario, START_TIME } from "./scenario.ts";

const ADMIN_PATHS = [
  ...["/config", "/config?version=1", "/config/history", "/tenants", "/audit", "/clusters", "/metrics", "/rollouts"],
  ...["declared", "acme", "suspended"].map((tenant) => `/tenants/${tenant}/keys`),
  ...["main", "promoted", "failed", "shadowed"].map((model) => `/rollouts/${model}`),
  "/usage?groupBy=tenant,key,model,version,day",
];

const [checkout] = process.argv.slice(2);
if (!checkout) throw new Error("Usage: node scripts/tool.js node test/system/upgrade/record.ts CHECKOUT");
const outputDirectory = join(import.meta.dirname, "0.1.0");
const workDirectory = await mkdtemp(join(tmpdir(), "sluice-record-"));
const environment = await startEnvironment();
const clockOffsetMs = Date.parse(START_TIME) - Date.now();
const prelude = JSON.stringify(environment.createPrelude(START_TIME));
registerHooks({
  load(url, context, loadNext) {
    const module = loadNext(url, context);
    if (!url.endsWith("/src/cli/workerd-config.ts")) return module;
    return { ...module, source: String(module.source).replace("bundle.code", () => `${prelude} + bundle.code`) };
  },
});

const release = await import(pathToFileURL(resolve(checkout, "src/self-host/gateway.ts")).href);
const stateDir = join(workDirectory, "state");
const options = { config: FIRST_CONFIG, host: "127.0.0.1", port: 0, stateDir, env: SECRETS, log() {} };
const gateway = await release.startGateway(options);
const client = new GatewayClient(gateway.url);
const clientState = await runScenario(client, environment);
const responses = {};
for (const path of ADMIN_PATHS) responses[path] = await client.callAdmin("GET", path);
await writeFile(join(workDirectory, "export.jsonl"), await client.readExport());
process.kill(gateway.pid, "SIGKILL");
await gateway.ended;
const stoppedAt = new Date(Date.now() + clockOffsetMs).toISOString();
await environment.close();

const recording = { stoppedAt, ...clientState, undeliveredWebhook: environment.webhook.rejected[0], responses };
await writeFile(join(outputDirectory, "recording.json"), `${JSON.stringify(recording, null, 2)}\n`);
const archiveOptions = { cwd: workDirectory, gzip: { level: 9 }, portable: true, noMtime: true };
await createArchive({ ...archiveOptions, file: join(outputDirectory, "data.tar.gz") }, ["state", "export.jsonl"]);
await rm(workDirectory, { recursive: true });
