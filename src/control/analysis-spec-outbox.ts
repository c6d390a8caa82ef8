import pMap from "p-map";
import type { AnalysisSpec } from "../rollouts/control-messages.ts";
import { isOpen, type Rollout } from "../rollouts/state-machine.ts";
import { SINGLETON_NAME } from "../runtime/context.ts";
import { logStoreError, withRpcTimeout } from "../runtime/rpc.ts";
import type { Database, Transaction } from "./database.ts";

const DELIVERY_CONCURRENCY = 8;

/** Replaces any spec queued for `rollout`, because its analyzer needs only the latest. */
export function queueAnalysisSpec({ sql }: Transaction, rollout: Rollout): void {
  const { id, model, plan, step, percent } = rollout;
  const isOver = !isOpen(rollout);
  const spec: AnalysisSpec = { control: SINGLETON_NAME, model, rolloutId: id, kind: plan.kind, step, percent, isOver };
  sql.exec("INSERT OR REPLACE INTO briefings VALUES (?, ?)", id, JSON.stringify(spec));
}

export function hasQueuedAnalysisSpecs({ sql }: Database): boolean {
  return sql.exec("SELECT 1 FROM briefings LIMIT 1").toArray().length > 0;
}

/** A spec whose delivery fails stays queued. */
export async function deliverAnalysisSpecs({ sql, env }: Database): Promise<void> {
  const deliverSpec = async ({ rollout, body }: { rollout: string; body: string }): Promise<void> => {
    await withRpcTimeout(env.JURIES.getByName(rollout).updateSpec(JSON.parse(body)));
    sql.exec("DELETE FROM briefings WHERE rollout = ? AND body = ?", rollout, body);
  };
  const queued = sql.exec<{ rollout: string; body: string }>("SELECT * FROM briefings").toArray();
  await pMap(queued, (row) => deliverSpec(row).catch(logStoreError), { concurrency: DELIVERY_CONCURRENCY });
}
