import { GatewayError } from "./errors.ts";
import { formatNumber } from "./format.ts";

/** A request up to this size gets each limit's base value. */
const BASE_REQUEST_SIZE = 2 * 1024 * 1024;

/** The factor by which a request of `size` characters multiplies the limits, so that cost stays linear in size. */
export function getLimitFactor(size: number): number {
  return Math.max(1, size / BASE_REQUEST_SIZE);
}

/** Throws a 400 if `count` exceeds `limit`. `unit` is the plural noun for what is counted. */
export function assertWithinLimit(param: string, unit: string, count: number, limit: number): void {
  if (count <= limit) return;
  const message = `${param}: ${formatNumber(count)} ${unit}; the limit is ${formatNumber(limit)}.`;
  throw new GatewayError("bad-request", message, { param });
}
