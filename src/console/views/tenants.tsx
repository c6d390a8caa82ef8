import type { VNode } from "preact";
import type { Page } from "../../control/contract/pages.ts";
import type { TenantView } from "../../control/contract/responses.ts";
import { appendQuery, type Query, useApi } from "../admin-client.ts";
import { useFetch } from "../async-data.ts";
import { ConfirmButton } from "../components/dialog.tsx";
import { type FormValues, Input, useSubmission } from "../components/form.tsx";
import { AsyncContent, EmptyState, PageHeader } from "../components/page.tsx";
import { Table } from "../components/table.tsx";
import { formatDateTime } from "../format.ts";
import { describeLimits, LIMIT_FIELDS, parsePolicy } from "../policy.ts";
import { buildHref, navigateTo } from "../router.ts";
import { formatTenantSource, renderTenantStatus, TenantPage } from "./tenant.tsx";

export function Tenants({ query: { id, after } }: { query: Query }): VNode {
  return id ? <TenantPage key={id} id={id} /> : <TenantList after={after} />;
}

function TenantList({ after }: { after?: string }): VNode {
  const data = useFetch<Page<TenantView>>(appendQuery("/tenants", { cursor: after }));
  const lookupForm = useSubmission(({ id }) => navigateTo("tenants", { id: id?.trim() }));
  return (
    <>
      <PageHeader title="Tenants" description="Who may call the API, and within which limits.">
        <form class="controls" onSubmit={lookupForm.onSubmit}>
          <input name="id" aria-label="Open a tenant by its id" placeholder="Tenant id" autocapitalize="off" required />
          <button type="submit">Open</button>
        </form>
        <NewTenant />
      </PageHeader>
      <AsyncContent data={data}>
        {({ items, nextCursor }) => (
          <>
            {items.length > 0 ? (
              <TenantTable tenants={items} />
            ) : (
              <EmptyState title="No tenants yet">Create a tenant, then create an API key for it.</EmptyState>
            )}
            <nav class="controls" aria-label="Pages">
              {after && <a href={buildHref("tenants")}>First page</a>}
              {nextCursor && <a href={buildHref("tenants", { after: nextCursor })}>Next page</a>}
            </nav>
          </>
        )}
      </AsyncContent>
    </>
  );
}

function TenantTable({ tenants }: { tenants: TenantView[] }): VNode {
  return (
    <div class="card">
      <Table
        label="Tenants"
        rows={tenants}
        getRowKey={({ id }) => id}
        columns={[
          { title: "Tenant", renderCell: ({ id }) => <a href={buildHref("tenants", { id })}>{id}</a> },
          { title: "Status", renderCell: renderTenantStatus },
          { title: "Limits", renderCell: ({ policy }) => describeLimits(policy) },
          { title: "Managed by", renderCell: formatTenantSource },
          { title: "Created", renderCell: ({ createdAt }) => formatDateTime(createdAt) },
        ]}
      />
    </div>
  );
}

function NewTenant(): VNode {
  const api = useApi();
  async function createTenant(fields: FormValues): Promise<void> {
    const id = fields.id?.trim();
    await api.sendMutation("POST", "/tenants", `${id} was created. Next, create an API key for it.`, {
      id,
      policy: parsePolicy(fields),
    });
    navigateTo("tenants", { id });
  }
  return (
    <ConfirmButton verb="Create" subject="a tenant" label="New tenant" variant="primary" run={createTenant}>
      <Input label="Id" name="id" hint="Usage is billed by tenant id, so use a new id for each customer." required />
      <div class="fields">
        {Object.entries(LIMIT_FIELDS).map(([name, { title }]) => (
          <Input key={name} label={title} name={name} placeholder="Default" />
        ))}
      </div>
      <p>A blank limit takes the config's default. Enter “none” for no limit.</p>
      <Input label="Models" name="models" placeholder="All" hint="Separated by commas." />
      <Input
        label="Regions"
        name="regions"
        placeholder="All"
        hint="The only regions that may process its requests, in order of preference."
      />
    </ConfirmButton>
  );
}
