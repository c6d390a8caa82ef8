import { createTooLargeError, readAtMost, throwClientDisconnected } from "../gateway/request/read-body.ts";

/** A config is sent to the control object in one RPC message, which is limited to 32 MiB. */
export const MAX_CONFIG_BYTES = 31 * 1024 * 1024;

export async function readBytes(request: Request, maxBytes: number): Promise<Uint8Array> {
  const mayFit = Number(request.headers.get("content-length")) <= maxBytes;
  const bytes = mayFit && (await readAtMost(request.body, maxBytes).catch(throwClientDisconnected));
  if (!bytes) throw createTooLargeError(maxBytes);
  return bytes;
}
