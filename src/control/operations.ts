import { ConfigError } from "../config/check.ts";
import { createBadRequestError, type ErrorKind, GatewayError } from "../core/errors.ts";
import { listAudit } from "./audit.ts";
import { advanceImport, beginExport, beginImport, getImportProgress, readExportPage } from "./backup.ts";
import { listClusters, setDrained } from "./catalog.ts";
import { dryRunConfig, getConfig, listVersions, putConfig, revertConfig } from "./configs.ts";
import { expireKey, listKeys, mintKey, revokeKey } from "./keys.ts";
import { getLocationHints, listLedgers } from "./ledgers.ts";
import { getRollout, listRollouts, runRolloutCommand, startRollout } from "./rollouts.ts";
import { changeTenant, createTenant, deleteTenant, getTenant, listTenants, setSuspended } from "./tenants.ts";

/** The read-only operations of the control object. Each is synchronous and takes the database and one input. */
export const QUERIES = {
  getConfig,
  dryRunConfig,
  listVersions,
  listClusters,
  listTenants,
  getTenant,
  listLedgers,
  getLocationHints,
  listKeys,
  listAudit,
  listRollouts,
  getRollout,
  beginExport,
  readExportPage,
  getImportProgress,
};
/** The only mutations allowed while an import is in progress. */
export const IMPORT_MUTATIONS = { beginImport, advanceImport };
export const MUTATIONS = {
  ...IMPORT_MUTATIONS,
  putConfig,
  revertConfig,
  setDrained,
  createTenant,
  changeTenant,
  setSuspended,
  deleteTenant,
  mintKey,
  expireKey,
  revokeKey,
  startRollout,
  runRolloutCommand,
};

export type QueryName = keyof typeof QUERIES;
export type MutationName = keyof typeof MUTATIONS;
type Operations = typeof QUERIES & typeof MUTATIONS;
export type OperationInput<Name extends QueryName | MutationName> = Parameters<Operations[Name]>[1];
export type OperationOutput<Name extends QueryName | MutationName> = ReturnType<Operations[Name]>;

/** A client error is returned as a value, because a thrown error loses its class over RPC. */
export type RpcResult = { value: unknown; isPending?: boolean } | { error: { kind: ErrorKind; message: string } };

/** Returns `error` as a `GatewayError` if the caller caused it, otherwise undefined. */
export function toClientError(error: unknown): GatewayError | undefined {
  if (error instanceof ConfigError) return createBadRequestError(undefined, error.message);
  return error instanceof GatewayError ? error : undefined;
}
