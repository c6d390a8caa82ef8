// The mock routers respond to discovery as the real routers do in test/conformance/routers.

import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { renderModelOutput } from "../../support/mock-responses.ts";
import { type ModelSpec, useStack } from "../../support/stack.ts";
import { getLastPost, type RecordingProxy, startRecordingProxy } from "../../support/transports/recording-proxy.ts";
import { ANSWER_FORMAT, buildFunctionTool, buildUserRequest, VALID_ANSWER } from "../../support/transports/requests.ts";

const family = "kimi-k3";
const engine = await startSimulator({ family });
engine.script = () => ({ output: "Hi" });
afterAll(() => engine.close());

const respondWith404 = () => new Response(null, { status: 404 });
const buildRouterRoutes = (owned_by: string): RecordingProxy["routes"] => ({
  "/server_info": respondWith404,
  "/get_server_info": respondWith404,
  "/v1/models": () => Response.json({ data: [{ id: "served", owned_by }] }),
});
const smg = {
  ...buildRouterRoutes("self_hosted"),
  "/server_info": () => Response.json({ error: { code: "unknown_url" } }, { status: 404 }),
};
const listWorkers = () => Response.json({ workers: [{ connection_mode: "Http" }] });
const ROUTERS = {
  // SGLang's current router relays a worker's /server_info and /v1/models, or responds itself as a router manager.
  relay: { "/workers": listWorkers },
  locked: { "/workers": () => new Response(null, { status: 401 }) },
  manager: { ...buildRouterRoutes("local"), "/server_info": () => Response.json({ router_manager: true }) },
  unlisted: { "/workers": () => new Response(null, { status: 503 }) },
  smg,
  older: buildRouterRoutes("self_hosted"),
  router: buildRouterRoutes("local"),
  dynamo: buildRouterRoutes("nvidia"),
  grpc: { ...smg, "/workers": () => Response.json({ workers: [{ connection_mode: "grpc" }] }) },
  starting: { ...smg, "/v1/models": () => new Response("No models available", { status: 503 }) },
};

const proxies: Record<string, RecordingProxy> = {};
const models: Record<string, ModelSpec> = {};
for (const [name, routes] of Object.entries(ROUTERS)) {
  const proxy = await startRecordingProxy(routes, engine.url);
  afterAll(proxy.close);
  proxies[name] = proxy;
  for (const transport of ["generate", "completions", "chat"] as const) {
    models[`${name}-${transport}`] = { family, cluster: { url: proxy.url, transport } };
  }
  models[`${name}-shared`] = { family, cluster: { url: proxy.url, transport: "chat", sharedCache: true } };
}
const { user } = await useStack({ models });

const getProxy = (model: string) => proxies[model.split("-")[0] as string] as RecordingProxy;
const BIAS = { logit_bias: { 5: 1 } };
const IMAGE = buildUserRequest([{ type: "image_url", image_url: { url: "data:image/png;base64,iVBORw0KGgo=" } }]);

test.each([
  ["smg-generate", {}, "/generate"],
  ["smg-generate", ANSWER_FORMAT, "/v1/completions"],
  ["smg-generate", BIAS, "/v1/completions"],
  ["smg-generate", { seed: -1 }, "/v1/completions"],
  ["smg-chat", ANSWER_FORMAT, "/v1/chat/completions"],
  ["router-generate", ANSWER_FORMAT, "/v1/completions"],
  ["relay-generate", {}, "/generate"],
  ["relay-generate", ANSWER_FORMAT, "/v1/completions"],
  ["relay-generate", BIAS, "/v1/completions"],
  ["locked-generate", ANSWER_FORMAT, "/v1/completions"],
  ["manager-generate", ANSWER_FORMAT, "/v1/completions"],
  ["unlisted-generate", {}, "/generate"],
  ["router-shared", {}, "/v1/chat/completions"],
  ["older-completions", {}, "/generate"],
  ["dynamo-generate", {}, "/v1/completions"],
  ["dynamo-chat", { tools: [buildFunctionTool("weather", true)], tool_choice: "required" }, "/v1/chat/completions"],
  ["grpc-shared", {}, "/v1/chat/completions"],
  ["starting-generate", {}, "/generate"],
])("%s uses a transport that supports %j", async (model, request, path) => {
  const { script } = engine;
  onTestFinished(() => {
    engine.script = script;
  });
  // The chat route returns parsed content, and the others return the model's markup.
  const output =
    path === "/v1/chat/completions"
      ? VALID_ANSWER
      : renderModelOutput(family, { reasoning: "Hm.", content: VALID_ANSWER });
  if (request === ANSWER_FORMAT) engine.script = () => ({ output });
  await user.chat({ model, ...request });
  expect(getLastPost(getProxy(model)).path).toBe(path);
  if (request === ANSWER_FORMAT)
    expect(JSON.stringify(getLastPost(getProxy(model)).body.response_format)).toContain('"why"');
});

test.each([
  ["smg-generate", "400.*images", { ...IMAGE, ...ANSWER_FORMAT }],
  ["router-chat", "400.*cache isolation", {}],
  ["relay-chat", "400.*cache isolation", {}],
  ["manager-chat", "400.*cache isolation", {}],
  ["unlisted-generate", "503", ANSWER_FORMAT],
  ["older-generate", "400.*a constraint", ANSWER_FORMAT],
  ["older-completions", "400.*special tokens", ANSWER_FORMAT],
  ["older-shared", "400.*special tokens", {}],
  ["dynamo-completions", "400.*a constraint", ANSWER_FORMAT],
  ["dynamo-chat", "400.*strict tool", { tools: [buildFunctionTool("weather", true)] }],
  ["dynamo-chat", "400.*logit_bias", BIAS],
  ["grpc-generate", "400.*raw prompt", {}],
  ["grpc-chat", "400.*cache isolation", {}],
  ["starting-generate", "503", ANSWER_FORMAT],
  ["starting-chat", "503", {}],
])("%s is sent nothing, and the client gets %s", async (model, error, request) => {
  const postCount = getProxy(model).posts.length;
  await expect(user.chat({ model, ...request })).rejects.toThrow(new RegExp(error));
  expect(getProxy(model).posts).toHaveLength(postCount);
});

test("a router that accepts no token ids gets text, with word joiners in special tokens", async () => {
  await user.chat({ model: "smg-completions", ...buildUserRequest("See <|open|>") });
  expect(getLastPost(getProxy("smg")).body.prompt).toMatch(/See [<|open>]*\u2060/);
});

describe("Dynamo", () => {
  test.each(["dynamo-completions", "dynamo-chat"])(
    "%s gets the namespace, and no field that it rejects",
    async (model) => {
      await user.chat({ model });
      const { body } = getLastPost(getProxy(model));
      expect(body.cache_salt).toBe('["user",""]');
      expect([body.rid, body.extra_key]).toEqual([undefined, undefined]);
    },
  );

  test("is told not to open a turn after a prefill", async () => {
    const messages = [...buildUserRequest("Hi").messages, { role: "assistant", content: "Well", partial: true }];
    await user.chat({ model: "dynamo-chat", messages });
    expect(getLastPost(getProxy("dynamo")).body).toMatchObject({
      continue_final_message: true,
      add_generation_prompt: false,
    });
  });
});
