// Groups clusters into versions, and versions into models.
import { extname } from "node:path";
import { FAMILIES } from "../../families/registry.ts";
import type { ProbedCluster } from "./probe.ts";

export interface PlannedVersion {
  name: string;
  family: string;
  /** The model path that the clusters report, with the weight version if there is one. */
  checkpoint: string;
  clusters: string[];
  /** `path` is relative to the project directory. `from` is the `--template` file to copy there, if any. */
  template?: { path: string; from?: string };
}

export interface PlannedModel {
  name: string;
  /** The first is stable, and the second is the canary. */
  versions: [PlannedVersion, ...PlannedVersion[]];
}

/** Values of `weight_version` before SGLang's first weight update. */
const DEFAULT_WEIGHT_VERSIONS = [undefined, "default", "null"];

export function planModels(clusters: ProbedCluster[], firstModelName?: string): PlannedModel[] {
  return groupItems(clusters, getModelSeries).map((seriesClusters, index) => ({
    name: (index === 0 && firstModelName) || seriesClusters[0].family,
    versions: groupItems(seriesClusters, (cluster) => `${cluster.family} ${getCheckpointName(cluster)}`).map(
      planVersion,
    ) as PlannedModel["versions"],
  }));
}

function planVersion(clusters: [ProbedCluster, ...ProbedCluster[]], index: number): PlannedVersion {
  const [{ family, templateFile }] = clusters;
  const name = `v${index + 1}`;
  const path = `templates/${family}-${name}${extname(templateFile ?? "") || ".jinja"}`;
  return {
    name,
    family,
    checkpoint: getCheckpointName(clusters[0]),
    clusters: clusters.map(({ id }) => id),
    template: FAMILIES.get(family)?.template && { path, from: templateFile },
  };
}

/** Strips the version suffix: deepseek-v4.1 can be a canary for deepseek-v4, but kimi-k3 cannot. */
function getModelSeries({ family }: ProbedCluster): string {
  return family.replace(/-[a-z]?[\d.]+$/, "");
}

function getCheckpointName({ identity: { model = "" }, weightVersion }: ProbedCluster): string {
  const path = model.replace(/\/$/, "");
  return DEFAULT_WEIGHT_VERSIONS.includes(weightVersion) ? path : `${path} (weights ${weightVersion})`;
}

/** Replaces `Map.groupBy`, which Node 20 lacks. */
function groupItems<Item>(items: Item[], getKey: (item: Item) => string): [Item, ...Item[]][] {
  const keys = [...new Set(items.map(getKey))];
  return keys.map((key) => items.filter((item) => getKey(item) === key) as [Item, ...Item[]]);
}
