// The fields of `/server_info` that Sluice reads, and the rules that follow from them.
import * as z from "zod";

const flag = z.boolean().optional().catch(undefined);
const count = z.int().positive().optional().catch(undefined);
const name = z.string().nullish().catch(undefined);

export const serverInfoSchema = z.object({
  version: name,
  /** Set by SGLang's router when it responds itself instead of relaying a worker's response. */
  router_manager: flag,
  allow_auto_truncate: flag,
  context_length: count,
  max_req_input_len: count,
  disable_radix_cache: flag,
  enable_flexkv: flag,
  enable_lmcache: flag,
  hicache_storage_backend: name,
  radix_cache_backend: name,
  enable_deterministic_inference: flag,
  enable_priority_scheduling: flag,
  enable_return_routed_experts: flag,
  incremental_streaming_output: flag,
  stream_output: flag,
  reasoning_parser: name,
  tool_call_parser: name,
});

export type ServerInfo = z.output<typeof serverInfoSchema>;

/** `localeCompare` with options would build a collator on each request, at 3% of a small request's script time. */
const VERSION_ORDER = new Intl.Collator("en", { numeric: true });

/** A cache that ignores the request's cache namespace. */
interface SharedCache {
  name: string;
  /** How the operator restores isolation. */
  fix: string;
}

/** Returns the cache, if any, in which one tenant's prompt could hit another tenant's entries. */
export function findSharedCache(info: ServerInfo): SharedCache | undefined {
  const version = info.version ?? "";
  const isOlderThan = (release: string): boolean => VERSION_ORDER.compare(version, release) < 0;
  const describeCache = (name: string, release: string, alternative: string): SharedCache | undefined =>
    isOlderThan(release) ? { name, fix: `Upgrade to SGLang ${release}, or launch ${alternative}.` } : undefined;
  // A build from an untagged checkout reports 0.0.0, which says nothing about its age.
  const isRelease = /^\d+\.\d+/.test(version) && !version.startsWith("0.0.0");

  if (info.enable_flexkv || info.radix_cache_backend === "flexkv")
    return { name: "FlexKV", fix: "Launch without --enable-flexkv." };
  if (info.enable_lmcache) return describeCache("LMCache", "0.5.23", "without --enable-lmcache");
  if (info.hicache_storage_backend)
    return describeCache("HiCache storage", "0.5.20", "without --hicache-storage-backend");
  if (!isRelease || info.disable_radix_cache) return undefined;
  return describeCache("The radix cache", "0.5.11", "with --disable-radix-cache");
}
