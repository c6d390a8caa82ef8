import { expect } from "vitest";
import type { ConfigInput } from "../../../src/config/schema.ts";
import { useGateway } from "../stack.ts";

const model = { stable: "a", versions: { a: { family: "kimi-k3", clusters: ["eu"] } } };

/** Nothing in these tests generates, so the cluster is never called. */
export function buildAdminConfig(tenants: ConfigInput["tenants"] = {}, models = ["kimi", "other"]): ConfigInput {
  return {
    clusters: { eu: { url: "https://eu.example", region: "eu" } },
    models: Object.fromEntries(models.map((id) => [id, model])),
    tenants,
  };
}

export async function useAdmin(config = buildAdminConfig()) {
  const gateway = await useGateway(config);
  const listModels = (key: string) =>
    fetch(`${gateway.url}/v1/models`, { headers: { authorization: `Bearer ${key}` } });
  return {
    gateway,
    /** Returns the JSON body of an admin request, and asserts that its status is 200 or 201. */
    async requestJson(method: string, path: string, body?: unknown) {
      const response = await gateway.admin(method, `/admin${path}`, body);
      const text = await response.text();
      expect([200, 201], text).toContain(response.status);
      return JSON.parse(text);
    },
    /** Returns the status and error message of an admin request that is expected to fail. */
    async requestError(method: string, path: string, body?: unknown) {
      const response = await gateway.admin(method, `/admin${path}`, body);
      return `${response.status} ${JSON.parse(await response.text()).error?.message}`;
    },
    /** Returns the model ids that `key` can access, or the HTTP status if it is rejected. */
    async getModelAccess(key: string) {
      const response = await listModels(key);
      const { data } = JSON.parse(await response.text());
      return response.ok ? data.map(({ id }: { id: string }) => id) : response.status;
    },
  };
}

/** One model, with the versions a, b and c, and `modelOverrides` merged into its config. */
export function buildRolloutConfig(id: string, modelOverrides: object): ConfigInput {
  const { a } = model.versions;
  return { ...buildAdminConfig(), models: { [id]: { stable: "a", versions: { a, b: a, c: a }, ...modelOverrides } } };
}
