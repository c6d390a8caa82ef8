import { chatApi } from "../../../src/api/chat/api.ts";
import { parseJson } from "../../../src/core/json/parse.ts";
import type { Family } from "../../../src/families/family.ts";
import { type PreprocessedRequest, preprocessRequest } from "../../../src/preprocessing/preprocess.ts";

/** Decodes and preprocesses a request body as the gateway does, with default version and tenant settings. */
export function preprocessBody(family: Family, body: string): PreprocessedRequest {
  return preprocessRequest(chatApi.decode(parseJson(body)).conversation, {
    family,
    version: { family: "", clusters: [], strict: false, returnRoutedExperts: false },
    tenant: { tools: { deny: [] }, maxEffort: "max" },
  });
}
