import { chatApi } from "../../../src/api/chat/api.ts";
import { tenantPolicySchema, versionConfigSchema } from "../../../src/config/schema.ts";
import { GatewayError } from "../../../src/core/errors.ts";
import type { Json } from "../../../src/core/json/value.ts";
import { getFamily } from "../../../src/families/registry.ts";
import { preprocessRequest } from "../../../src/preprocessing/preprocess.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";

export const USER_MESSAGE = { role: "user", content: "Hi" };

export const buildList = <Item>(count: number, buildItem: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => buildItem(index));
export const buildObject = (count: number, value: unknown, prefix = "k") =>
  Object.fromEntries(buildList(count, (index) => [`${prefix}${index}`, value]));
export const buildTool = (name: string, parameters: unknown, strict = true) => ({
  type: "function",
  function: { name, parameters, strict },
});
export const buildRequiredObject = (properties: object, keywords: object = {}) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  ...keywords,
});
export const buildCallHistory = (argumentTexts: string[], name = "f") => [
  USER_MESSAGE,
  { role: "assistant", tool_calls: argumentTexts.map((text) => ({ id: "c", function: { name, arguments: text } })) },
];

/** Decodes and renders a chat request. Returns the error if it is rejected. */
export function prepareRequest(familyName: string, fields: object, jinja?: string) {
  const template = jinja === undefined ? {} : { template: { jinja } };
  const version = versionConfigSchema.parse({ ...buildSimulatedVersion(familyName), clusters: ["a"], ...template });
  const rules = { family: getFamily(familyName), version, tenant: tenantPolicySchema.parse({}) };
  try {
    return preprocessRequest(
      chatApi.decode({ model: "m", messages: [USER_MESSAGE], ...fields } as Json).conversation,
      rules,
    );
  } catch (error) {
    if (error instanceof GatewayError) return error;
    throw error;
  }
}

/** Counts the property reads of `value` and of everything in it, independently of the gateway's own accounting. */
export function countReads<Value>(value: Value, maxReads: number) {
  const counter = { reads: 0 };
  const proxies = new WeakMap<object, object>();
  const handler: ProxyHandler<object> = {
    get(target, key) {
      if (++counter.reads > maxReads) throw new Error(`More than ${maxReads} reads.`);
      return wrapValue(Reflect.get(target, key));
    },
  };
  function wrapValue(inner: unknown): unknown {
    if (typeof inner !== "object" || inner === null) return inner;
    if (!proxies.has(inner)) proxies.set(inner, new Proxy(inner, handler));
    return proxies.get(inner);
  }
  return { value: wrapValue(value) as Value, counter };
}
