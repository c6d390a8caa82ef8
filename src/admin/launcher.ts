// The routes with which `sluice serve` starts and stops the Worker. On Cloudflare they return 404.
import { Hono } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import pMap from "p-map";
import { GatewayError } from "../core/errors.ts";
import type { AppEnv } from "../gateway/http.ts";
import { createJsonResponse } from "../gateway/http.ts";
import { flushQueues, isolate } from "../gateway/isolate.ts";
import { getApiKey } from "../gateway/request/auth.ts";
import { openJournal } from "../tenants/client/usage-journal.ts";
import type { JournalBatch } from "../tenants/journal-format.ts";
import { applyConfig } from "./apply-config.ts";
import { ControlClient } from "./control-client.ts";

const REPLAY_CONCURRENCY = 16;

export const launcher = new Hono<AppEnv>();

launcher.use(async (c, next) => {
  const key = c.env.SLUICE_LAUNCH_KEY;
  return key && (await timingSafeEqual(key, getApiKey(c.req.raw.headers) ?? "")) ? next() : c.notFound();
});

// Called before `/start`, with the batches that the previous run left in the journal.
launcher.post("/journal/open", async (c) => {
  isolate.ledgers.journal = openJournal();
  const batchesByTenant = Map.groupBy(await c.req.json<JournalBatch[]>(), ({ tenantId }) => tenantId);
  const replayBatches = async ([tenantId, batches]: [string, JournalBatch[]]): Promise<void> => {
    const ledger = c.env.LEDGERS.getByName(tenantId);
    await ledger.replayJournal(batches).catch((error: unknown) => {
      throw new GatewayError("internal", `Ledger/${ledger.id}.sqlite, of tenant "${tenantId}", failed: ${error}`);
    });
  };
  await pMap(batchesByTenant, replayBatches, { concurrency: REPLAY_CONCURRENCY });
  return createJsonResponse(c, {});
});

launcher.post("/journal/pause", (c) => createJsonResponse(c, { entries: isolate.ledgers.journal?.pause() }));

launcher.post("/journal/resume", (c) => {
  isolate.ledgers.journal?.resume();
  return createJsonResponse(c, {});
});

launcher.post("/storage", async (c) => {
  isolate.lifecycle.isStorageWritable = (await c.req.json<{ isWritable: boolean }>()).isWritable;
  return createJsonResponse(c, {});
});

launcher.post("/start", async (c) => {
  const config: unknown = await c.req.json();
  const progress = await new ControlClient(c.env, "launcher").query("getImportProgress", undefined);
  // A gateway that stopped during an import must start without applying the config, so that the import can resume.
  if (progress?.isDone === false) console.warn(JSON.stringify({ event: "import-unfinished", lines: progress.line }));
  else await applyConfig(c.env, config, "launcher");
  isolate.lifecycle.isStarted = true;
  return createJsonResponse(c, {});
});

// The launcher keeps this request open until shutdown, because workerd drops pending work when its last request ends.
launcher.post("/run", async (c) => {
  await c.req.arrayBuffer();
  return createJsonResponse(c, { saved: await isolate.lifecycle.drain(() => flushQueues(c.env)) });
});
