import { type Config, configSchema } from "../../config/schema.ts";
import type { ApplyResult, ConfigPage } from "../../control/contract/responses.ts";
import { pluralize } from "../../core/format.ts";
import { readConfigFile } from "../config/config-file.ts";
import { printNotice, printResult, requireConfirmation } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { escapeStringsDeep } from "../terminal/text.ts";
import { AdminClient } from "./client.ts";
import type { AdminOptions } from "./command.ts";
import { diffValues, formatChanges } from "./config-diff.ts";

export interface ApplyOptions extends AdminOptions {
  config: string;
  dryRun?: boolean;
}

export async function runApply(options: ApplyOptions): Promise<void> {
  const config = await readConfigFile(options.config);
  const admin = new AdminClient(options.url);
  const { version, changed } = await admin.send<ApplyResult>("PUT", "/config", config, { dryRun: true });
  if (!changed) {
    const unchangedResult = { applied: false, changed, version, changes: [] };
    return printResult(options, unchangedResult, () => `No changes: version ${version} of the config already matches.`);
  }

  const changes = [...diffValues(await fetchConfigVersion(admin, version), configSchema.parse(config))];
  const plan = { applied: false, changed, version, changes };
  // The user must see the diff before confirming, even if stdout is JSON or a pipe.
  const willPrompt = !options.yes && !options.dryRun && process.stdin.isTTY;
  if (!options.json) console.log(formatChanges(escapeStringsDeep(changes)));
  if (willPrompt && (options.json || !process.stdout.isTTY)) console.error(formatChanges(escapeStringsDeep(changes)));
  if (options.dryRun) return printResult(options, plan, () => "This was a dry run, so nothing was changed.");

  await requireConfirmation(options, `Apply this to ${admin.url}?`);
  printNotice(`Applying ${options.config}…`);
  const applied = await admin.send<ApplyResult>("PUT", "/config", config, { expectedVersion: version });
  printResult(
    options,
    { ...plan, applied: true, version: applied.version },
    () => `Applied as version ${applied.version}.`,
  );
}

function fetchConfigVersion(admin: AdminClient, version: number): Promise<Partial<Config>> {
  return withProgress(async (reportProgress) => {
    const tenants: [string, Config["tenants"][string]][] = [];
    let catalog = {};
    for await (const page of admin.fetchPages<ConfigPage>("/config", { version, limit: 500 })) {
      catalog = page.catalog;
      tenants.push(...Object.entries(page.tenants));
      reportProgress(`Reading the active config: ${pluralize(tenants.length, "tenant")}`);
    }
    return { ...catalog, tenants: Object.fromEntries(tenants) };
  });
}
