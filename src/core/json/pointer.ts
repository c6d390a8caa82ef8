import { isJsonObject, type Json } from "./value.ts";

/** A longer reference resolves to undefined. */
export const MAX_REFERENCE_LENGTH = 2048;

/** Resolves a JSON Schema `$ref` against `root`. Only local references, which start with `#`, resolve. */
export function resolveReference(reference: string, root: Json): Json | undefined {
  if (reference.length > MAX_REFERENCE_LENGTH) return undefined;
  const [document, ...segments] = reference.split("/");
  const isEncoded = isPercentEncoded(reference);
  let target = document === "#" ? root : undefined;
  for (const segment of segments) {
    if (target === undefined) break;
    const key = isEncoded ? decodeURIComponent(segment) : segment;
    target = getMember(target, key.includes("~") ? key.replaceAll("~1", "/").replaceAll("~0", "~") : key);
  }
  return target;
}

export function getMember(parent: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(parent)) return parent[Number(key)];
  return isJsonObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function isPercentEncoded(reference: string): boolean {
  try {
    return reference.includes("%") && decodeURIComponent(reference) !== reference;
  } catch {
    // Schema generators leave an unescaped % in names.
    return false;
  }
}
