import type { ClusterConfig, VersionConfig } from "../../config/schema.ts";
import { findSharedCache } from "../../sglang/server-info.ts";
import type { LaunchFlags } from "./cluster-info.ts";
import { type CheckResult, createFailedResult, createWarningResult } from "./report.ts";

/** Reports harmful launch flags that a small test generation cannot detect. */
export function* checkLaunchFlags(
  flags: LaunchFlags,
  cluster: ClusterConfig,
  versions: VersionConfig[],
): Iterable<CheckResult> {
  if (flags.allow_auto_truncate) {
    yield createFailedResult(
      "The cluster truncates a prompt that is too long, so Sluice can reject that prompt only after a full prefill.",
      "Launch without --allow-auto-truncate.",
    );
  }
  const cache = cluster.sharedCache ? undefined : findSharedCache(flags);
  if (cache) {
    yield createFailedResult(
      `${cache.name} ignores cache namespaces in this build, so Sluice sends the cluster no requests.`,
      `${cache.fix} Set \`sharedCache: true\` only if its tenants may share a prefix cache.`,
    );
  }
  if (versions.some((version) => version.returnRoutedExperts) && !flags.enable_return_routed_experts) {
    yield createWarningResult(
      "A version sets `returnRoutedExperts`, but the cluster does not report support for it, so Sluice does not request them.",
      "Launch a build that has --enable-return-routed-experts with that flag, or drop `returnRoutedExperts`.",
    );
  }
}
