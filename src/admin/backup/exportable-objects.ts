// Access to the Durable Objects with exported data, other than the control object.

import type { Store } from "../../control/contract/export-format.ts";
import { GatewayError } from "../../core/errors.ts";
import type { Env } from "../../gateway/env.ts";
import type { LocationHint } from "../../routing/location-hint.ts";
import { logStoreError } from "../../runtime/rpc.ts";
import type { ExportCursor, TableChunk, TablePage } from "../../storage/table-export.ts";

interface ExportableObject {
  exportPage(after: ExportCursor | undefined): PromiseLike<TablePage>;
  importChunk(chunk: TableChunk): PromiseLike<void>;
}

export function getExportableObject(
  env: Env,
  store: Exclude<Store, "control">,
  name: string,
  locationHint?: LocationHint,
): ExportableObject {
  return { jury: env.JURIES, metrics: env.METRICS, ledger: env.LEDGERS }[store].getByName(name, { locationHint });
}

export async function awaitStoreCall<Result>(call: PromiseLike<Result>): Promise<Result> {
  try {
    return await call;
  } catch (error) {
    logStoreError(error);
    throw new GatewayError("unavailable", `A Durable Object failed. The request can be retried. ${String(error)}`);
  }
}
