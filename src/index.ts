import { type Context, Hono } from "hono";
import { admin } from "./admin/app.ts";
import { consoleApp } from "./admin/console.ts";
import { launcher } from "./admin/launcher.ts";
import { chatApi } from "./api/chat/api.ts";
import { completionsApi } from "./api/completions/api.ts";
import { messagesApi } from "./api/messages/api.ts";
import { anthropicModels, type ModelFormat, openAiModels } from "./api/models.ts";
import { encodeOpenRouterModelList } from "./api/models-openrouter.ts";
import { responsesApi } from "./api/responses/api.ts";
import type { Api } from "./core/api.ts";
import { GatewayError, toGatewayError } from "./core/errors.ts";
import { ActiveConfig } from "./gateway/active-config.ts";
import { handleCountTokens } from "./gateway/handlers/count-tokens.ts";
import { handleGeneration } from "./gateway/handlers/generate.ts";
import { getModel, getOpenRouterModelInfo, listModels } from "./gateway/handlers/models.ts";
import type { AppEnv } from "./gateway/http.ts";
import { createErrorResponse, createJsonResponse, requestIdAndCors } from "./gateway/http.ts";
import { isolate } from "./gateway/isolate.ts";
import { authenticateRequest } from "./gateway/request/auth.ts";

export { Control } from "./control/control.ts";
export { Jury } from "./rollouts/rollout-analysis.ts";
export { Metrics } from "./telemetry/metrics.ts";
export { KeyShard } from "./tenants/key-shard.ts";
export { Ledger } from "./tenants/ledger.ts";

const app = new Hono<AppEnv>({ strict: false });

app.use(requestIdAndCors);

app.get("/healthz", async (c) => {
  isolate.lifecycle.assertReady(c.env);
  await ActiveConfig.load(c);
  return createJsonResponse(c, { status: "ok" });
});

app.on("GET", ["/v1/models", "/anthropic/v1/models"], async (c) =>
  createJsonResponse(c, getModelFormat(c).encodeList(listModels(await authenticateRequest(c, c.req.raw.headers)))),
);
app.on("GET", ["/v1/models/:id{.+}", "/anthropic/v1/models/:id{.+}"], async (c) =>
  createJsonResponse(
    c,
    getModelFormat(c).encodeModel(
      getModel(await authenticateRequest(c, c.req.raw.headers), c.req.param("id") as string),
    ),
  ),
);
app.get("/openrouter/v1/models", async (c) => {
  const auth = await authenticateRequest(c, c.req.raw.headers);
  return createJsonResponse(
    c,
    encodeOpenRouterModelList(listModels(auth).map((model) => getOpenRouterModelInfo(auth, model))),
  );
});

// DeepSeek's base URL has no `/v1`, and its prefill and strict tools live under `/beta`.
app.on("POST", ["/v1/chat/completions", "/chat/completions", "/beta/chat/completions"], (c) =>
  handleGeneration(c, chatApi),
);
app.post("/v1/completions", (c) => handleGeneration(c, completionsApi));
app.on("POST", ["/v1/responses", "/responses"], (c) => handleGeneration(c, responsesApi));

// DeepSeek and Moonshot serve Anthropic's API under `/anthropic`.
app.on("POST", ["/v1/messages", "/anthropic/v1/messages"], (c) => handleGeneration(c, messagesApi));
app.on("POST", ["/v1/messages/count_tokens", "/anthropic/v1/messages/count_tokens"], (c) =>
  handleCountTokens(c, messagesApi),
);

app.route("/admin", admin);
app.route("/console", consoleApp);
app.route("/launcher", launcher);

/** The API whose format an error or a model list must have. */
function getRequestApi({ req }: Context<AppEnv>): Api {
  return req.header("anthropic-version") || /^\/(?:anthropic|v1\/messages)(?:\/|$)/.test(req.path)
    ? messagesApi
    : chatApi;
}

function getModelFormat(c: Context<AppEnv>): ModelFormat {
  return getRequestApi(c) === messagesApi ? anthropicModels : openAiModels;
}

app.notFound((c) =>
  createErrorResponse(c, getRequestApi(c), new GatewayError("not-found", `There is no ${c.req.method} ${c.req.path}.`)),
);
app.onError((error, c) => createErrorResponse(c, getRequestApi(c), toGatewayError(error)));

export default app;
