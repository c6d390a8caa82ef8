import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { afterAll, describe, expect, it } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { Client } from "../../support/client.ts";
import { useGateway } from "../../support/stack.ts";

const cluster = await startSimulator({ family: "deepseek-v4" });
cluster.script = () => ({ output: "Hello" });
const V4 = "deepseek/v4.0";
const textVersion = { family: "deepseek-v4", clusters: ["eu"] };
const visionVersion = { family: "deepseek-v4.1", clusters: ["eu"] };
const [unrestricted, restricted] = [createKey(), createKey()];
const { url } = await useGateway({
  clusters: { eu: { url: cluster.url, region: "eu" }, us: { url: cluster.url, region: "us" } },
  models: {
    [V4]: {
      aliases: ["deepseek-chat"],
      price: { input: 0.14, cachedInput: 0.0028, output: 1.1 },
      listing: {
        name: "DeepSeek V4",
        description: "A model.",
        created: "2026-07-31",
        huggingFaceId: "example/v4",
        quantization: "fp8",
        contextTokens: 65_536,
        outputTokens: 8192,
        countries: ["DE"],
        zeroDataRetention: true,
      },
      stable: "a",
      versions: { a: textVersion },
    },
    k3: { stable: "a", versions: { a: { family: "kimi-k3", clusters: ["us"], strict: true } } },
    changing: {
      listing: { ready: false },
      stable: "a",
      versions: { a: visionVersion, b: textVersion },
      canary: { version: "b" },
    },
  },
  tenants: {
    all: { keyHashes: [unrestricted.hash] },
    restricted: {
      keyHashes: [restricted.hash],
      models: ["k3", "changing"],
      aliases: { mine: "k3" },
      regions: ["eu", "us"],
      pin: { changing: "a" },
      limits: { requestsPerMinute: 60, concurrency: 5 },
    },
  },
});
afterAll(() => cluster.close());

const sendGet = (path: string, key = unrestricted.key) =>
  fetch(url + path, { headers: { authorization: `Bearer ${key}` } });

describe("OpenAI's SDK", () => {
  const getModelsApi = (apiKey = unrestricted.key) => new OpenAI({ baseURL: `${url}/v1`, apiKey }).models;

  it("retrieves what it lists, by id or alias", async () => {
    const { data } = await getModelsApi().list();
    const expected = { id: V4, object: "model", created: 1_785_456_000, owned_by: "sluice" };
    expect(data).toContainEqual(expected);
    for (const name of [V4, "deepseek-chat"]) expect(await getModelsApi().retrieve(name)).toEqual(expected);
    expect(await (await sendGet(`/v1/models/${V4}`)).json()).toEqual(expected);
    expect((await getModelsApi(restricted.key).retrieve("mine")).id).toBe("k3");
  });

  it.each([V4, "deepseek-chat", "missing", "constructor", "100%"])(
    "does not find %s for a restricted key",
    async (name) => {
      await expect(getModelsApi(restricted.key).retrieve(name)).rejects.toMatchObject({
        status: 404,
        code: "model_not_found",
      });
    },
  );
});

describe.each(["", "/anthropic"])("Anthropic's SDK under %j", (base) => {
  const { models } = new Anthropic({ baseURL: url + base, apiKey: unrestricted.key, authToken: null });

  it("lists and retrieves in Anthropic's format", async () => {
    const listed = await Array.fromAsync(models.list());
    expect(listed.map(({ id }) => id).sort()).toEqual(["changing", V4, "k3"]);
    const model = await models.retrieve(V4);
    expect(listed).toContainEqual(model);
    expect(model).toMatchObject({
      type: "model",
      display_name: "DeepSeek V4",
      created_at: "2026-07-31T00:00:00Z",
      max_input_tokens: 65_536,
    });
  });

  it("gets errors in Anthropic's format", async () => {
    await expect(models.retrieve("missing")).rejects.toMatchObject({
      status: 404,
      error: { type: "error", error: { type: "not_found_error" } },
    });
  });
});

describe("OpenRouter's list", () => {
  const listOpenRouterModels = async (key = unrestricted.key) => {
    const { data } = await (await sendGet("/openrouter/v1/models", key)).json();
    return Object.fromEntries(data.map((model) => [model.id, model]));
  };
  const getInputTypes = (modelInfo) => modelInfo.input_modalities.map(({ type }) => type);
  const getSupportedParameters = (modelInfo) => modelInfo.output_modalities[0].supported_parameters;

  it("returns per-token prices as plain decimals, and the listing", async () => {
    expect((await listOpenRouterModels())[V4]).toMatchObject({
      schema_version: "2.4",
      name: "DeepSeek V4",
      hugging_face_id: "example/v4",
      quantization: "fp8",
      input_modalities: [
        {
          supported_inputs: { max_context_length: { value: 65_536 } },
          pricing: [
            { type: "prompt", cost_usd: "0.00000014" },
            { type: "cached_prompt", cost_usd: "0.0000000028" },
          ],
        },
      ],
      output_modalities: [{ max_length: { value: 8192 }, pricing: [{ type: "completion", cost_usd: "0.0000011" }] }],
      datacenters: [{ country_code: "DE" }],
      compliance: { zdr: true },
      is_ready: true,
    });
  });

  it("omits fields that the config does not set", async () => {
    const { k3 } = await listOpenRouterModels();
    expect(JSON.stringify(k3)).not.toMatch(/pricing|max_context_length|quantization|compliance|datacenters|created/);
    expect(getInputTypes(k3)).toEqual(["text", "image"]);
    expect(getSupportedParameters(k3)).toHaveProperty("top_k");
    expect(getSupportedParameters(k3)).not.toHaveProperty("top_p");
  });

  it("reflects the tenant's models, pinned versions and limits", async () => {
    const [allModels, restrictedModels] = [await listOpenRouterModels(), await listOpenRouterModels(restricted.key)];
    expect(Object.keys(restrictedModels)).toEqual(["k3", "changing"]);
    expect([getInputTypes(allModels.changing), getInputTypes(restrictedModels.changing)]).toEqual([
      ["text"],
      ["text", "image"],
    ]);
    expect([allModels.k3.is_ready, restrictedModels.k3.is_ready, allModels.changing.is_ready]).toEqual([
      true,
      true,
      false,
    ]);
    expect(restrictedModels.k3.capacity).toMatchObject([
      { per: "minute", value: 60 },
      { type: "concurrency", value: 5 },
    ]);
  });

  it("lists parameter ranges whose bounds are accepted", async () => {
    const ranges = Object.entries(getSupportedParameters((await listOpenRouterModels())[V4])).filter(
      ([, range]) => "min" in range,
    );
    expect(ranges.map(([name]) => name)).toEqual(expect.arrayContaining(["temperature", "top_p", "max_tokens"]));
    for (const bound of ["min", "max"]) {
      const sampling = Object.fromEntries(ranges.map(([name, range]) => [name, range[bound]]));
      expect((await new Client(url, unrestricted.key).chat({ model: V4, logprobs: true, ...sampling })).content).toBe(
        "Hello",
      );
    }
  });
});

it.each(["/v1/models/k3", "/openrouter/v1/models"])("%s needs a key", async (path) => {
  expect((await sendGet(path, "sk-unknown")).status).toBe(401);
});
