// The limit check before parsing. The full check, which needs the prompt's size, is in tenants/rate-limiter.ts.
import type { Limits, Price } from "../../config/schema.ts";
import { listAccessibleModels } from "../../routing/model-access.ts";
import type { RequestAccounting } from "../../tenants/client/request-accounting.ts";
import type { AuthContext } from "./auth.ts";

/** Parsing a shorter body costs about as much as the ledger call that would count it. */
const MIN_COUNTED_BODY_BYTES = 64 * 1024;
const DISCARD_TIMEOUT_MS = 5000;

export function getTenantLimits({ key, config }: AuthContext): Limits | undefined {
  return key.tenant.limits ?? config.snapshot.defaults.limits;
}

/** Throws a 429 if the tenant's limits admit no request at all. Only a tenant near a limit pays for a ledger call. */
export async function checkLimits(request: Request, auth: AuthContext, accounting: RequestAccounting): Promise<void> {
  if (accounting.isNearLimit) {
    await accounting.checkLimits(getLowestPrice(auth)).catch(async (error: unknown) => {
      await discardBody(request);
      throw error;
    });
  }
  const bodyBytes = Number(request.headers.get("content-length") ?? Number.POSITIVE_INFINITY);
  accounting.countsIfRejected = bodyBytes > MIN_COUNTED_BODY_BYTES;
}

/** The runtime closes a connection whose body is unread, and a client that is still sending then never sees the 429. */
async function discardBody({ body }: Request): Promise<void> {
  await body?.pipeTo(new WritableStream(), { signal: AbortSignal.timeout(DISCARD_TIMEOUT_MS) }).catch(() => {});
}

/** The model is not known before parsing, so assume the cheapest that the tenant can use. */
function getLowestPrice({ key, config: { snapshot } }: AuthContext): Price {
  const outputPrices = listAccessibleModels(snapshot, key.tenant).map((id) => snapshot.models[id]?.price?.output ?? 0);
  return { input: 0, output: outputPrices.length > 0 ? Math.min(...outputPrices) : 0 };
}
