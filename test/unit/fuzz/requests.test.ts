import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { chatApi } from "../../../src/api/chat/api.ts";
import { messagesApi } from "../../../src/api/messages/api.ts";
import { responsesApi } from "../../../src/api/responses/api.ts";
import { tenantPolicySchema, versionConfigSchema } from "../../../src/config/schema.ts";
import type { Api } from "../../../src/core/api.ts";
import { GatewayError } from "../../../src/core/errors.ts";
import { createEmptyUsage } from "../../../src/core/events.ts";
import { generateEncryptionKey, ReasoningCipher } from "../../../src/core/reasoning-cipher.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { parseBody } from "../../../src/gateway/request/read-body.ts";
import { type PreprocessingOptions, preprocessRequest } from "../../../src/preprocessing/preprocess.ts";
import { computeAffinityKey } from "../../../src/routing/affinity-key.ts";
import { encodeChatConversation } from "../../../src/sglang/chat-conversation.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { defineFuzzTest } from "../../support/fuzz/fuzz.ts";
import { type ApiName, buildRequestArbitrary } from "../../support/fuzz/requests.ts";

const cipher = new ReasoningCipher(generateEncryptionKey(), "tenant");
const tenant = tenantPolicySchema.parse({});
const OPTIONS = [...FAMILIES].flatMap(([name, family]) =>
  [false, true].map((strict): [string, PreprocessingOptions] => {
    const version = versionConfigSchema.parse({ ...buildSimulatedVersion(name), clusters: ["a"], strict });
    return [strict ? `${name}, strict` : name, { family, version, tenant }];
  }),
);
const optionsByName = new Map(OPTIONS);

/** Runs all request processing that precedes I/O. Returns false if the request is rejected with a 400. */
function isAccepted(api: Api, body: string, optionsName: string) {
  const options = optionsByName.get(optionsName) as PreprocessingOptions;
  try {
    const { conversation, encoder } = api.decode(parseBody(Buffer.from(body)), cipher);
    computeAffinityKey(() => undefined, conversation, "tenant");
    const { request, prompt, grammar } = preprocessRequest(conversation, options);
    const { members } = encodeChatConversation(request, { ...options.family.promptTokens, images: new Map() });
    const encodedMembers = Object.values(members).map((bytes) => Buffer.from(bytes).toString());
    for (const json of [
      grammar ?? "{}",
      encoder.encodeNonStreaming([[{ type: "finish", reason: "stop" }]], createEmptyUsage()),
      ...encodedMembers,
    ])
      JSON.parse(json);
    expect(prompt.segments.join("")).not.toMatch(/^$|\[object Object\]/);
    return true;
  } catch (error) {
    if (error instanceof GatewayError && error.status === 400) return false;
    throw error;
  }
}

describe.each(Object.entries({ chat: chatApi, responses: responsesApi, messages: messagesApi }))("%s", (name, api) => {
  const cases = fc.tuple(
    buildRequestArbitrary(name as ApiName, fc.constant("m")),
    fc.constantFrom(...optionsByName.keys()),
  );

  defineFuzzTest("a mutated request is rendered, or rejected with a 400", 500, cases, ([body, options]) =>
    isAccepted(api, body, options),
  );

  it("the generator produces both accepted and rejected requests", async () => {
    const accepted = [...(await fc.sample(cases, { seed: 1, numRuns: 100 }))].filter(([body, options]) =>
      isAccepted(api, body, options),
    );
    expect(accepted.length).toBeGreaterThan(15);
    expect(accepted.length).toBeLessThan(85);
  });
});
