import type { Command } from "commander";
import type { Limits } from "../../config/schema.ts";
import type { TenantView } from "../../control/contract/responses.ts";
import { formatNumber } from "../../core/format.ts";
import { CommandError } from "../errors.ts";
import { addCommandGroup } from "../options.ts";
import { AdminClient, encodePath } from "../remote/client.ts";
import { type AdminOptions, addAdminCommand, createYesOption } from "../remote/command.ts";
import { addPolicyFlags, buildPolicyPatch, createUnsetOption, type PolicyOptions } from "../remote/policy-flags.ts";
import { printNotice, printResult, requireConfirmation } from "../terminal/output.ts";
import { formatKeyValues, formatTable } from "../terminal/table.ts";
import { colors, formatTimestamp } from "../terminal/text.ts";

const CREATE_EXAMPLE = "sluice tenants create acme --rpm 600 --monthly-usd 500 --regions eu";

export function registerTenants(program: Command): void {
  const tenants = addCommandGroup(program, "tenants", "Manage tenants and their limits", CREATE_EXAMPLE);
  addAdminCommand(tenants, "list", "List every tenant", "sluice tenants list").action(listTenants);
  addAdminCommand(tenants, "show <id>", "Show a tenant's policy", "sluice tenants show acme").action(
    async (id: string, options: AdminOptions) =>
      printResult(
        options,
        await new AdminClient(options.url).get<TenantView>(encodePath`/tenants/${id}`),
        formatTenant,
      ),
  );
  addPolicyFlags(addAdminCommand(tenants, "create <id>", "Create a tenant", CREATE_EXAMPLE)).action(createTenant);
  addPolicyFlags(
    addAdminCommand(
      tenants,
      "update <id>",
      "Change the given fields of a tenant's policy",
      "sluice tenants update acme --rpm 1200 --unset monthly-usd",
    ),
  )
    .addOption(createUnsetOption())
    .action(updateTenant);
  for (const [action, description] of [
    ["suspend", "Reject all of a tenant's requests"],
    ["resume", "Reactivate a suspended tenant"],
  ] as const) {
    addAdminCommand(tenants, `${action} <id>`, description, `sluice tenants ${action} acme`).action(
      async (id: string, options: AdminOptions) => {
        const tenant = await new AdminClient(options.url).send<TenantView>(
          "POST",
          encodePath`/tenants/${id}/${action}`,
        );
        printResult(options, tenant, (tenant) => `The tenant ${tenant.id} is ${formatTenantState(tenant)}.`);
      },
    );
  }
  addAdminCommand(tenants, "delete <id>", "Delete a tenant, and revoke its keys", "sluice tenants delete acme")
    .addOption(createYesOption())
    .action(deleteTenant);
}

async function listTenants(options: AdminOptions): Promise<void> {
  const formatTenantRow = (tenant: TenantView): string[] => {
    const { models, regions, limits } = tenant.policy;
    return [
      tenant.id,
      formatTenantState(tenant),
      tenant.source,
      formatAllowlist(models),
      formatAllowlist(regions),
      formatLimits(limits),
    ];
  };
  printResult(options, await new AdminClient(options.url).listAll<TenantView>("/tenants"), (tenants) =>
    tenants.length === 0
      ? "There are no tenants. Create one with `sluice tenants create ID`."
      : formatTable(["id", "state", "source", "models", "regions", "limits"], tenants.map(formatTenantRow)),
  );
}

async function createTenant(id: string, options: AdminOptions & PolicyOptions): Promise<void> {
  const body = { id, policy: buildPolicyPatch(options) };
  printResult(options, await new AdminClient(options.url).send<TenantView>("POST", "/tenants", body), formatTenant);
  if (!options.json) printNotice(`Next, create an API key: sluice keys create ${/^\w[\w.-]*$/.test(id) ? id : "ID"}`);
}

async function updateTenant(id: string, options: AdminOptions & PolicyOptions): Promise<void> {
  const policy = buildPolicyPatch(options);
  if (Object.keys(policy).length === 0) throw new CommandError("Pass at least one policy flag, such as --rpm 600.");
  printResult(
    options,
    await new AdminClient(options.url).send<TenantView>("PATCH", encodePath`/tenants/${id}`, { policy }),
    formatTenant,
  );
}

async function deleteTenant(id: string, options: AdminOptions): Promise<void> {
  const admin = new AdminClient(options.url);
  const route = encodePath`/tenants/${id}`;
  await admin.get(route);
  await requireConfirmation(options, `Delete the tenant ${id}, and permanently revoke its keys?`);
  printResult(
    options,
    await admin.send<TenantView>("DELETE", route),
    ({ id }) => `Deleted the tenant ${id}, and revoked its keys.`,
  );
}

function formatTenant(tenant: TenantView): string {
  const { models, regions, limits, ...rest } = tenant.policy;
  const otherFields = Object.entries(rest)
    .map(([field, value]) => [field, typeof value === "string" ? value : JSON.stringify(value)] as const)
    .filter(([, text]) => !/^(\{\}|\[\]|\{"deny":\[\]\})$/.test(text));
  return formatKeyValues({
    tenant: colors.bold(tenant.id),
    state: formatTenantState(tenant),
    source: tenant.source,
    created: formatTimestamp(tenant.createdAt),
    models: formatAllowlist(models),
    regions: formatAllowlist(regions),
    limits: formatLimits(limits),
    ...Object.fromEntries(otherFields),
  });
}

function formatTenantState({ suspended }: TenantView): string {
  return suspended ? colors.red("suspended") : colors.green("active");
}

function formatAllowlist(names: string[] | undefined): string {
  return names ? names.join(",") || "none" : "all";
}

function formatLimits(limits: Limits | undefined): string {
  if (!limits) return "default";
  const { requestsPerMinute, tokensPerMinute, concurrency, monthlyUsd } = limits;
  const parts = [
    requestsPerMinute && `${formatNumber(requestsPerMinute)} requests/min`,
    tokensPerMinute && `${formatNumber(tokensPerMinute)} tokens/min`,
    concurrency && `${formatNumber(concurrency)} concurrent requests`,
    monthlyUsd !== undefined && `$${formatNumber(monthlyUsd)}/month`,
  ];
  return parts.filter(Boolean).join(", ") || "none";
}
