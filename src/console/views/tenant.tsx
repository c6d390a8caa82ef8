import type { VNode } from "preact";
import type { TenantView } from "../../control/contract/responses.ts";
import { encodePath, useApi } from "../admin-client.ts";
import { useFetch } from "../async-data.ts";
import { ConfirmButton } from "../components/dialog.tsx";
import { AsyncContent, Badge, Card, DescriptionList, PageHeader } from "../components/page.tsx";
import { formatDateTime } from "../format.ts";
import { describeLimits } from "../policy.ts";
import { buildHref } from "../router.ts";
import { Keys } from "./keys.tsx";

export function renderTenantStatus({ suspended }: TenantView): VNode {
  return suspended ? <Badge variant="error">suspended</Badge> : <Badge variant="success">active</Badge>;
}

export function formatTenantSource({ source }: TenantView): string {
  return source === "file" ? "Config file" : "Admin API";
}

export function TenantPage({ id }: { id: string }): VNode {
  const data = useFetch<TenantView>(encodePath`/tenants/${id}`);
  return (
    <>
      <PageHeader title={id} description={<a href={buildHref("tenants")}>All tenants</a>}>
        <a class="button" href={buildHref("usage", { tenant: id })}>
          See usage
        </a>
        {data.value && <SuspendButton tenant={data.value} reload={data.reload} />}
      </PageHeader>
      <AsyncContent data={data}>
        {(tenant) => (
          <>
            <PolicyCard tenant={tenant} />
            <Keys tenant={id} />
          </>
        )}
      </AsyncContent>
    </>
  );
}

function PolicyCard({ tenant }: { tenant: TenantView }): VNode {
  const { policy, createdAt } = tenant;
  const entries = {
    Limits: describeLimits(policy),
    Models: policy.models ? policy.models.join(", ") || "None" : "All",
    Regions: policy.regions?.join(", ") ?? "All",
    "Managed by": formatTenantSource(tenant),
    Created: formatDateTime(createdAt),
  };
  return (
    <Card title="Policy" aside={renderTenantStatus(tenant)}>
      <DescriptionList entries={entries} />
      <details>
        <summary>Show as JSON</summary>
        <pre>{JSON.stringify(policy, null, 2)}</pre>
      </details>
    </Card>
  );
}

function SuspendButton({ tenant: { id, suspended }, reload }: { tenant: TenantView; reload(): void }): VNode {
  const api = useApi();
  const route = encodePath`/tenants/${id}/${suspended ? "resume" : "suspend"}`;
  return (
    <ConfirmButton
      verb={suspended ? "Resume" : "Suspend"}
      subject={id}
      variant={suspended ? undefined : "danger"}
      run={() => api.sendMutation("POST", route, `${id} is ${suspended ? "active again" : "suspended"}.`).then(reload)}
    >
      <p>
        {suspended
          ? "The tenant's keys will work again."
          : "Requests with the tenant's keys will get a 403 until you resume it."}
      </p>
    </ConfirmButton>
  );
}
