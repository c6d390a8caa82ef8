import { generateId } from "../../core/ids.ts";
import { type CheckTarget, sendProbeRequest } from "./probe-client.ts";
import { buildTextRequest } from "./probe-requests.ts";
import { type CheckResult, createFailedResult, createOkResult, createUnknownResult } from "./report.ts";

/** About 1,200 tokens, to span several cache pages: only whole pages are cached, of up to a few hundred tokens each. */
const FILLER = "The river runs past the mill and on to the sea. ".repeat(100);

/**
 * One tenant sends a prompt twice, to confirm that caching works. Two other tenants then send it, and must get no cache
 * hit.
 */
export async function checkCacheIsolation(target: CheckTarget): Promise<CheckResult> {
  const request = buildTextRequest(`${generateId("")} ${FILLER}`, 1);
  const measureCachedTokens = async (tenant: string): Promise<number> =>
    (await sendProbeRequest(target, request, { tenant })).cachedTokens;
  const ownerTenant = generateId("doctor-");
  await measureCachedTokens(ownerTenant);
  const ownCachedTokens = await measureCachedTokens(ownerTenant);
  const leakedTokens = Math.max(
    await measureCachedTokens(generateId("doctor-")),
    await measureCachedTokens(generateId("doctor-")),
  );

  if (leakedTokens > 0 && target.cluster.sharedCache)
    return createOkResult("Tenants share the prefix cache, as `sharedCache` allows.");
  if (leakedTokens > 0) {
    return createFailedResult(
      `A tenant hit ${leakedTokens} tokens that another had cached, so tenants can probe for each other's prompts.`,
      "Upgrade SGLang and any router, so that cache_salt takes effect, or launch with --disable-radix-cache.",
    );
  }
  if (ownCachedTokens > 0)
    return createOkResult(
      `A repeated prompt hit ${ownCachedTokens} cached tokens for its own tenant, and none for two others.`,
    );
  if (target.flags.disable_radix_cache) return createOkResult("The prefix cache is off, so tenants share nothing.");
  return createUnknownResult(
    "A repeated prompt reported no cached tokens, even for its own tenant.",
    target.cluster.transport === "generate"
      ? "If requests are spread over several workers, run the doctor against one of them."
      : "Launch SGLang with --enable-cache-report.",
  );
}
