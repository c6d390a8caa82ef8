import type { VNode } from "preact";
import type { ClusterWithHealth } from "../../control/contract/responses.ts";
import { pluralize } from "../../core/format.ts";
import { encodePath, useApi } from "../admin-client.ts";
import { useFetch } from "../async-data.ts";
import { ConfirmButton } from "../components/dialog.tsx";
import {
  AsyncContent,
  Badge,
  type BadgeVariant,
  Card,
  EmptyState,
  ErrorAlert,
  PageHeader,
} from "../components/page.tsx";
import { Table } from "../components/table.tsx";
import { formatInteger } from "../format.ts";

const REFRESH_MS = 30_000;
const HEALTH_VARIANTS: Record<ClusterWithHealth["health"]["state"], BadgeVariant> = {
  healthy: "success",
  failing: "error",
  unknown: "neutral",
};

export function Clusters(): VNode {
  // The list and the probes are separate requests, so that an unresponsive cluster can be drained without waiting for
  // its probe.
  const list = useFetch<{ items: ClusterWithHealth[] }>("/clusters", REFRESH_MS);
  const probe = useFetch<{ items: ClusterWithHealth[] }>("/clusters?probe=true", REFRESH_MS);
  const healthById = new Map(probe.value?.items.map(({ id, health }) => [id, health]));
  return (
    <>
      <PageHeader title="Clusters" description="Health checks run every 30 seconds, and generate no tokens.">
        <button type="button" aria-busy={probe.isLoading} onClick={probe.reload}>
          Check now
        </button>
      </PageHeader>
      <ErrorAlert message={list.error ? undefined : probe.error && `Health status may be stale. ${probe.error}`} />
      <AsyncContent data={list}>
        {({ items }) => {
          const allClusters = items.map((cluster) => ({
            ...cluster,
            health: healthById.get(cluster.id) ?? cluster.health,
          }));
          if (allClusters.length === 0)
            return (
              <EmptyState title="No clusters yet">
                Add one to the config, and run <code>sluice apply</code>.
              </EmptyState>
            );
          return [...Map.groupBy(allClusters, ({ region }) => region)].map(([region, clusters]) => (
            <RegionCard
              key={region}
              region={region}
              clusters={clusters}
              allClusters={allClusters}
              reload={list.reload}
            />
          ));
        }}
      </AsyncContent>
    </>
  );
}

interface ClusterListProps {
  allClusters: ClusterWithHealth[];
  reload(): void;
}

function RegionCard({
  region,
  clusters,
  ...listProps
}: ClusterListProps & { region: string; clusters: ClusterWithHealth[] }): VNode {
  const readyCount = clusters.filter(({ health, drained }) => health.state === "healthy" && !drained).length;
  return (
    <Card
      title={region}
      aside={<span class="muted">{`${readyCount} of ${pluralize(clusters.length, "cluster")} ready`}</span>}
    >
      <div class="clusters">
        <Table
          label={`Clusters in ${region}`}
          rows={clusters}
          getRowKey={({ id }) => id}
          columns={[
            { title: "Cluster", renderCell: renderName },
            { title: "Health", renderCell: renderHealth },
            { title: "Models", renderCell: ({ models }) => models.join(", ") || "–" },
            { title: "Transport", renderCell: ({ transport }) => transport },
            {
              title: "Actions",
              kind: "actions",
              renderCell: (cluster) => <DrainButton cluster={cluster} {...listProps} />,
            },
          ]}
        />
      </div>
    </Card>
  );
}

function renderName({ id, url, dedicated }: ClusterWithHealth): VNode {
  return (
    <>
      {id} {dedicated && <Badge variant="neutral">dedicated</Badge>}
      <small>{url}</small>
    </>
  );
}

function renderHealth({ health: { state, detail, latencyMs }, drained }: ClusterWithHealth): VNode {
  return (
    <>
      <Badge variant={HEALTH_VARIANTS[state]}>{state}</Badge> {drained && <Badge variant="warning">drained</Badge>}
      <small>{detail ?? (latencyMs !== undefined && `${formatInteger(latencyMs)} ms`)}</small>
    </>
  );
}

function DrainButton({
  cluster: { id, drained, models },
  allClusters,
  reload,
}: ClusterListProps & { cluster: ClusterWithHealth }): VNode {
  const api = useApi();
  const command = drained ? "undrain" : "drain";
  const others = allClusters.filter((other) => other.id !== id && !other.drained && other.health.state !== "failing");
  const unservedModels = models.filter((model) => !others.some((other) => other.models.includes(model)));
  return (
    <ConfirmButton
      verb={drained ? "Undrain" : "Drain"}
      subject={id}
      run={() =>
        api.sendMutation("POST", encodePath`/clusters/${id}/${command}`, `${id} is ${command}ed.`).then(reload)
      }
    >
      <p>
        {drained
          ? "The cluster will receive new requests again."
          : "The cluster will finish its in-flight requests and receive no new ones."}
      </p>
      {!drained && unservedModels.length > 0 && (
        <p class="warning-alert">No other available cluster serves {unservedModels.join(", ")}.</p>
      )}
    </ConfirmButton>
  );
}
