import { createHash } from "node:crypto";
import type { ConfigInput } from "../../../src/config/schema.ts";

export const ADMIN_KEY = "test-admin-key-0123456789abcdef0123456789";
export const KEYS = { everything: "sk-test-everything", kimiOnly: "sk-test-kimi-only" };

const buildKeyHashes = (key: string) => [createHash("sha256").update(key).digest("hex")];

/** No test here reaches a cluster. */
export const CONFIG: ConfigInput = {
  clusters: { unused: { url: "http://127.0.0.1:1", region: "eu" } },
  models: {
    deepseek: { stable: "a", versions: { a: { family: "deepseek-v4", clusters: ["unused"] } } },
    kimi: { stable: "a", versions: { a: { family: "kimi-k3", clusters: ["unused"] } } },
  },
  tenants: {
    everything: { keyHashes: buildKeyHashes(KEYS.everything) },
    kimiOnly: { keyHashes: buildKeyHashes(KEYS.kimiOnly), models: ["kimi"] },
  },
};
