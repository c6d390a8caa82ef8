import { Argument, type Command, InvalidArgumentError } from "commander";
import type { KeyView, MintedKey } from "../../control/contract/responses.ts";
import { CommandError } from "../errors.ts";
import { addCommandGroup, parseNonEmpty } from "../options.ts";
import { AdminClient, encodePath } from "../remote/client.ts";
import { type AdminOptions, addAdminCommand, createYesOption } from "../remote/command.ts";
import { printNotice, printResult, requireConfirmation } from "../terminal/output.ts";
import { formatTable } from "../terminal/table.ts";
import { colors, formatTimestamp } from "../terminal/text.ts";

const CREATE_EXAMPLE = "sluice keys create acme --name production --expires 90d";
const EXPIRY_FORMATS =
  "now, never, a duration (30m, 12h, 90d, 2w), a UTC day (2030-01-31), or an ISO 8601 time with a zone";
const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** Returns an ISO 8601 timestamp, or "never". */
function parseExpiry(text: string): string {
  if (text === "never") return text;
  const [, count, unit = ""] = /^(\d{1,5})([smhdw])$/.exec(text === "now" ? "0s" : text) ?? [];
  if (count) return new Date(Date.now() + 1000 * Number(count) * (UNIT_SECONDS[unit] as number)).toISOString();
  if (/^\d{4}-\d\d-\d\d$/.test(text)) return `${text}T00:00:00Z`;
  if (/^\d{4}-\d\d-\d\dT.+(Z|[+-]\d\d:\d\d)$/.test(text)) return text;
  throw new InvalidArgumentError(`Expected ${EXPIRY_FORMATS}.`);
}

export function registerKeys(program: Command): void {
  const keys = addCommandGroup(program, "keys", "Manage a tenant's API keys", CREATE_EXAMPLE);
  addAdminCommand(keys, "create <tenant>", "Create an API key, which is printed only once", CREATE_EXAMPLE)
    .option("--name <text>", "label for the key", parseNonEmpty)
    .option("--expires <when>", EXPIRY_FORMATS, parseExpiry)
    .action(createKey);
  addAdminCommand(keys, "list <tenant>", "List a tenant's keys", "sluice keys list acme").action(listKeys);
  addAdminCommand(
    keys,
    "expire <tenant> <key-id>",
    "Set when a key expires",
    "sluice keys expire acme key_1f0c9a7be2d45c68 7d",
  )
    .addArgument(new Argument("<when>", EXPIRY_FORMATS).argParser(parseExpiry))
    .action(setKeyExpiry);
  addAdminCommand(
    keys,
    "revoke <tenant> <key-id>",
    "Revoke a key permanently",
    "sluice keys revoke acme key_1f0c9a7be2d45c68",
  )
    .addOption(createYesOption())
    .action(revokeKey);
}

async function createKey(tenant: string, options: AdminOptions & { name?: string; expires?: string }): Promise<void> {
  const body = { name: options.name, expiresAt: options.expires === "never" ? undefined : options.expires };
  const created = await new AdminClient(options.url).send<MintedKey>("POST", encodePath`/tenants/${tenant}/keys`, body);
  if (!options.json) printNotice(`Created ${created.id} for ${tenant}. Copy the key now: it cannot be shown again.`);
  printResult(options, created, ({ key }) => key);
}

async function listKeys(tenant: string, options: AdminOptions): Promise<void> {
  const keys = await new AdminClient(options.url).listAll<KeyView>(encodePath`/tenants/${tenant}/keys`);
  keys.sort((left, right) => left.createdAt.localeCompare(right.createdAt));
  printResult(options, keys, (keys) =>
    keys.length === 0 ? "The tenant has no keys. Create one with `sluice keys create`." : formatKeyTable(keys),
  );
}

async function setKeyExpiry(tenant: string, id: string, expiry: string, options: AdminOptions): Promise<void> {
  const body = { expiresAt: expiry === "never" ? null : expiry };
  printResult(
    options,
    await new AdminClient(options.url).send<KeyView>("PATCH", buildKeyRoute(tenant, id), body),
    (key) => formatKeyTable([key]),
  );
}

async function revokeKey(tenant: string, id: string, options: AdminOptions): Promise<void> {
  const admin = new AdminClient(options.url);
  const route = buildKeyRoute(tenant, id);
  await requireConfirmation(options, `Permanently revoke key ${id} of tenant ${tenant}?`);
  printResult(options, await admin.send<KeyView>("DELETE", route), (key) => formatKeyTable([key]));
}

/** Validates `id`, so that an API key pasted as the id never reaches a URL or an access log. */
function buildKeyRoute(tenant: string, id: string): string {
  if (!/^key_[0-9a-f]{16}$/.test(id)) {
    throw new CommandError("Invalid <key-id>: expected key_ followed by 16 hex digits. `sluice keys list` shows it.");
  }
  return encodePath`/tenants/${tenant}/keys/${id}`;
}

function formatKeyTable(keys: KeyView[]): string {
  const rows = keys.map((key) => [
    key.id,
    key.name ?? "-",
    formatKeyState(key),
    key.source,
    formatTimestamp(key.createdAt),
    key.expiresAt ? formatTimestamp(key.expiresAt) : "never",
  ]);
  return formatTable(["id", "name", "state", "source", "created", "expires"], rows);
}

function formatKeyState({ revokedAt, expiresAt }: KeyView): string {
  if (revokedAt) return colors.red("revoked");
  return expiresAt && Date.parse(expiresAt) <= Date.now() ? colors.yellow("expired") : colors.green("active");
}
