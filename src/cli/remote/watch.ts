import { setTimeout as sleep } from "node:timers/promises";
import logUpdate from "log-update";
import type { RolloutDetails } from "../../control/contract/responses.ts";
import { CommandError, EXIT_CODES } from "../errors.ts";
import { printNotice } from "../terminal/output.ts";
import { escapeStringsDeep, formatJson } from "../terminal/text.ts";
import { AdminClient, encodePath, GatewayUnavailableError } from "./client.ts";
import type { AdminOptions } from "./command.ts";
import { formatRolloutLine, formatRolloutStatus } from "./rollout-view.ts";

export interface WatchOptions extends AdminOptions {
  timeout?: number;
}

const POLL_INTERVAL_MS = 1000;
/** Long enough for the gateway to restart. */
const MAX_OUTAGE_MS = 60_000;

/** Polls the rollout of `model` until it ends, and sets the exit code from its final state. */
export async function watchRollout(model: string, { url, json, timeout }: WatchOptions): Promise<void> {
  const admin = new AdminClient(url);
  const isInteractive = process.stdout.isTTY && !json;
  const fetchRollout = (): Promise<RolloutDetails> => admin.get(encodePath`/rollouts/${model}`);
  const deadline = performance.now() + 1000 * (timeout ?? Number.POSITIVE_INFINITY);
  let lastOutput = "";
  const printRollout = (record: RolloutDetails): void => {
    const render = isInteractive ? formatRolloutStatus : formatRolloutLine;
    const text = json ? formatJson({ ...record, timeline: undefined }, 0) : render(escapeStringsDeep(record));
    if (text !== lastOutput) (isInteractive ? logUpdate : console.log)(text);
    lastOutput = text;
  };

  let record = await fetchRollout();
  const { id } = record;
  try {
    for (printRollout(record); record.state === "running" || record.state === "paused"; printRollout(record)) {
      if (performance.now() >= deadline)
        throw new CommandError(`The rollout is still ${record.state} after ${timeout} s.`);
      await sleep(POLL_INTERVAL_MS);
      record = await retryWhileUnavailable(fetchRollout, deadline);
      if (record.id !== id)
        throw new CommandError(`The rollout was replaced by a rollout of version ${record.version}.`);
    }
  } finally {
    if (isInteractive) logUpdate.done();
  }
  if (record.state === "rolled-back") process.exitCode = EXIT_CODES.rolledBack;
}

async function retryWhileUnavailable<Result>(fetchRollout: () => Promise<Result>, deadline: number): Promise<Result> {
  const retryDeadline = Math.min(deadline, performance.now() + MAX_OUTAGE_MS);
  for (let attempt = 0; ; attempt++) {
    try {
      return await fetchRollout();
    } catch (error) {
      if (!(error instanceof GatewayUnavailableError) || performance.now() >= retryDeadline) throw error;
      if (attempt === 0) {
        if (process.stdout.isTTY) logUpdate.done();
        printNotice("The gateway is unavailable. Retrying…");
      }
      await sleep(POLL_INTERVAL_MS);
    }
  }
}
