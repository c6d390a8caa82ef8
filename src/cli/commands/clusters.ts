import type { Command } from "commander";
import type { ClusterView, ClusterWithHealth } from "../../control/contract/responses.ts";
import { addCommandGroup } from "../options.ts";
import { AdminClient, encodePath } from "../remote/client.ts";
import { type AdminOptions, addAdminCommand } from "../remote/command.ts";
import { printResult } from "../terminal/output.ts";
import { formatTable } from "../terminal/table.ts";
import { colors } from "../terminal/text.ts";

const HEALTH_COLORS = { healthy: colors.green, failing: colors.red, unknown: colors.dim };

export function registerClusters(program: Command): void {
  const clusters = addCommandGroup(
    program,
    "clusters",
    "Show cluster health, and drain clusters",
    "sluice clusters list",
  );
  addAdminCommand(clusters, "list", "List clusters and probe their health", "sluice clusters list")
    .option("--no-probe", "skip the probes, and show only the health that the gateway has observed")
    .action(listClusters);
  for (const [action, description, resultText] of [
    [
      "drain",
      "Stop routing new requests to a cluster",
      "is drained: in-flight requests finish, and new ones are not routed to it",
    ],
    ["undrain", "Resume routing requests to a drained cluster", "receives requests again"],
  ] as const) {
    addAdminCommand(clusters, `${action} <id>`, description, `sluice clusters ${action} eu-1`).action(
      async (id: string, options: AdminOptions) => {
        const cluster = await new AdminClient(options.url).send<ClusterView>(
          "POST",
          encodePath`/clusters/${id}/${action}`,
        );
        printResult(options, cluster, ({ id }) => `The cluster ${id} ${resultText}.`);
      },
    );
  }
}

async function listClusters(options: AdminOptions & { probe: boolean }): Promise<void> {
  const { items } = await new AdminClient(options.url).get<{ items: ClusterWithHealth[] }>("/clusters", {
    probe: options.probe,
  });
  printResult(options, items, (clusters) =>
    formatTable(["id", "region", "state", "models", "transport", "url", "health"], clusters.map(formatClusterRow)),
  );
}

function formatClusterRow({ id, region, drained, models, transport, url, health }: ClusterWithHealth): string[] {
  const { state, detail, latencyMs } = health;
  const annotation = detail ?? (latencyMs === undefined ? undefined : `${Math.round(latencyMs)} ms`);
  const healthText = HEALTH_COLORS[state](state) + (annotation ? ` (${annotation})` : "");
  return [
    id,
    region,
    drained ? colors.yellow("drained") : "serving",
    models.join(",") || "-",
    transport,
    url,
    healthText,
  ];
}
