import type { Snapshot } from "../config/snapshot.ts";
import { getAdvanceTime, type Rollout, toLiveRollout } from "../rollouts/state-machine.ts";
import type { Database, Transaction } from "./database.ts";

function parseRollouts(rows: Iterable<{ body: string }>): Rollout[] {
  return Array.from(rows, ({ body }) => JSON.parse(body));
}

export function findRollout({ sql }: Database, model: string): Rollout | undefined {
  return parseRollouts(sql.exec("SELECT body FROM rollouts WHERE model = ?", model))[0];
}

/** Returns the latest rollout of each model. */
export function loadRollouts({ sql }: Database): Rollout[] {
  return parseRollouts(sql.exec("SELECT body FROM rollouts ORDER BY model"));
}

export function loadDueRollouts({ sql, now }: Transaction): Rollout[] {
  return parseRollouts(sql.exec("SELECT body FROM rollouts WHERE dueAt <= ?", Date.parse(now)));
}

export function getNextStepTime({ sql }: Database): number {
  return sql.exec<{ dueAt: number | null }>("SELECT min(dueAt) AS dueAt FROM rollouts").one().dueAt ?? Infinity;
}

export function putRollout({ sql }: Transaction, rollout: Rollout): void {
  const row = [rollout.model, getAdvanceTime(rollout) ?? null, JSON.stringify(rollout)];
  sql.exec("INSERT OR REPLACE INTO rollouts VALUES (?, ?, ?)", ...row);
}

export function loadLiveRollouts(db: Database): Snapshot["rollouts"] {
  return Object.fromEntries(
    loadRollouts(db).flatMap((rollout) => {
      const live = toLiveRollout(rollout);
      return live ? [[rollout.model, live]] : [];
    }),
  );
}
