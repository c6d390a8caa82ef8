import { Buffer } from "node:buffer";
import type { Catalog } from "../../config/schema.ts";
import { createBadRequestError, GatewayError } from "../../core/errors.ts";
import { BYTES_PER_DOWNLOADED_BYTE } from "../memory/estimates.ts";
import type { Memory } from "../memory/memory.ts";
import { type ReserveBytes, readAtMost } from "./read-body.ts";

interface ImageSource {
  readonly snapshot: Pick<Catalog, "clusters" | "webhook">;
  /** A `fetch` that reaches only public addresses. */
  fetchPublic(url: string, init: RequestInit): Promise<Response>;
}

interface Download {
  type: string;
  bytes: Buffer;
}

const MAX_IMAGES = 256;
/** The total for one request. */
const MAX_DOWNLOADED_BYTES = 10 * 1024 * 1024;
const DOWNLOAD_TIMEOUT_MS = 15_000;
const MAX_REDIRECTS = 3;

const DATA_URL = /^data:(?:image\/[\w.+-]+|application\/octet-stream)(?:;[\w=-]+)*?;base64,/i;
const NOT_BASE64 = /[^A-Za-z0-9+/=\s]/;
/** Hosts that cannot be public: an address, a single label, or a name reserved for private networks. */
const PRIVATE_HOST = /^\[|^[\d.]+$|^[^.]*$|\.(?:localhost|local|internal|lan|home\.arpa)$/;

const operatorHostnames = new WeakMap<ImageSource["snapshot"], Set<string>>();

/** Turns each URL into a data URL. SGLang would take any other string for a URL to fetch or a file to open. */
export async function inlineImages(urls: string[], source: ImageSource, memory?: Memory): Promise<string[]> {
  if (urls.length > MAX_IMAGES)
    throw createImageError(`The request has ${urls.length} images; the maximum is ${MAX_IMAGES}.`);
  const images: (string | Download)[] = [];
  const reserveBytes: ReserveBytes = (bytes) => memory?.reserve(bytes, "immediate");
  let deadline: AbortSignal | undefined;
  let remainingBytes = MAX_DOWNLOADED_BYTES;
  for (const [index, url] of urls.entries()) {
    const header = DATA_URL.exec(url)?.[0];
    if (header) {
      images.push(buildDataUrl(header.toLowerCase(), url.slice(header.length)));
      continue;
    }
    deadline ??= AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS);
    const image = await downloadImage(url, source, remainingBytes, deadline, reserveBytes).catch((error: unknown) => {
      if (error instanceof GatewayError) throw error;
      const cause = deadline?.aborted ? `download timed out after ${DOWNLOAD_TIMEOUT_MS} ms` : "connection failed";
      throw createImageError(`Image ${index}: ${cause}.`);
    });
    remainingBytes -= image.bytes.length;
    images.push(image);
  }
  // Reserved only after the downloads, which are slow and overlap, while encoding and rendering are quick.
  const downloadedBytes = MAX_DOWNLOADED_BYTES - remainingBytes;
  if (deadline) await memory?.reserve(downloadedBytes * (BYTES_PER_DOWNLOADED_BYTE - 1), "deferrable");
  return images.map((image) =>
    typeof image === "string" ? image : buildDataUrl(`data:${image.type};base64,`, image.bytes.toString("base64")),
  );
}

function buildDataUrl(header: string, wrapped: string): string {
  // Re-encoding drops whitespace without the memory that a global replace takes for each match.
  const base64 = /\s/.test(wrapped) ? Buffer.from(wrapped, "base64").toString("base64") : wrapped;
  if (base64 === "" || NOT_BASE64.test(wrapped)) throw createImageError("An image is empty, or is not valid base64.");
  return header + base64;
}

async function downloadImage(
  initialUrl: string,
  source: ImageSource,
  maxBytes: number,
  signal: AbortSignal,
  reserveBytes: ReserveBytes,
): Promise<Download> {
  let url = parseImageUrl(source, initialUrl);
  for (let redirectCount = 0; redirectCount <= MAX_REDIRECTS; redirectCount++) {
    const headers = { accept: "image/*", "user-agent": "sluice-gateway" };
    const response = await source.fetchPublic(url, { headers, signal, redirect: "manual" });
    const type = /^(?:image\/[\w.+-]+|\w+\/octet-stream)/.exec(response.headers.get("content-type") ?? "")?.[0];
    if (response.ok && type) {
      const bytes = await readAtMost(response.body, maxBytes, reserveBytes);
      if (!bytes) throw createImageError(`The images to fetch come to more than ${MAX_DOWNLOADED_BYTES} bytes.`);
      return { type, bytes };
    }
    await response.body?.cancel();
    const location = response.headers.get("location");
    if (response.ok) throw createImageError("An image URL does not lead to an image.");
    if (!location) throw createImageError(`An image URL responded with status ${response.status}.`);
    url = parseImageUrl(source, location, url);
  }
  throw createImageError(`An image URL redirects more than ${MAX_REDIRECTS} times.`);
}

function parseImageUrl({ snapshot }: ImageSource, text: string, base?: string): string {
  const url = URL.parse(text, base);
  if (url?.protocol !== "https:") throw createImageError("An image must be a base64 data URL or an https URL.");
  const hostname = normalizeHostname(url);
  // One message for both cases, so that it does not say which hosts are clusters.
  if (PRIVATE_HOST.test(hostname) || getOperatorHostnames(snapshot).has(hostname))
    throw createImageError("An image URL must name a public host.");
  return url.href;
}

/** These hosts may trust the gateway's IP address or zone, so no client may direct a request at them, on any port. */
function getOperatorHostnames(snapshot: ImageSource["snapshot"]): Set<string> {
  const { clusters, webhook } = snapshot;
  const hostnames =
    operatorHostnames.get(snapshot) ??
    new Set(
      [...Object.values(clusters), ...(webhook ? [webhook] : [])].map(({ url }) => normalizeHostname(new URL(url))),
    );
  operatorHostnames.set(snapshot, hostnames);
  return hostnames;
}

/** The URL parser normalizes case, percent-encoding and Unicode, but keeps trailing dots. Empty labels are dropped. */
function normalizeHostname({ hostname }: URL): string {
  return hostname.split(".").filter(Boolean).join(".");
}

function createImageError(message: string): GatewayError {
  return createBadRequestError("messages", message);
}
