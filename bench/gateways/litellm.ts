import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MODEL } from "../requests.ts";
import { startPythonPeer } from "./python-peer.ts";
import { type BenchmarkTarget, buildAuthHeaders, type RunningGateway, type Upstream } from "./target.ts";

const ENVIRONMENT = { name: "litellm", packages: ["litellm[proxy]==1.108.36"] };

const ENV = {
  LITELLM_MODE: "PRODUCTION",
  LITELLM_LOG: "ERROR",
  // Use the packaged cost map, which LiteLLM would otherwise download.
  LITELLM_LOCAL_MODEL_COST_MAP: "True",
};

export const litellm: BenchmarkTarget = {
  id: "litellm",
  title: "LiteLLM",
  // A full paced round would overload LiteLLM's core, and time to first token would measure queueing.
  loadFraction: 0.2,
  async start(upstream): Promise<RunningGateway> {
    const key = `sk-${randomUUID()}`;
    const directory = await mkdtemp(join(tmpdir(), "sluice-litellm-"));
    const file = join(directory, "config.yaml");
    await writeFile(file, JSON.stringify(buildLitellmConfig(upstream, key)));
    return startPythonPeer({
      environment: ENVIRONMENT,
      args: ["-c", "from litellm import run_server; run_server()", "--config", file, "--num_workers", "1"],
      env: ENV,
      readinessPath: "/health/liveliness",
      headers: buildAuthHeaders(key),
    }).finally(() => rm(directory, { recursive: true }));
  },
};

/** One key and no database, callbacks, spend logs or retries. */
function buildLitellmConfig({ url, apiKey }: Upstream, key: string): object {
  const target = { model: `openai/${MODEL}`, api_base: `${url}/v1`, api_key: apiKey };
  return {
    model_list: [{ model_name: MODEL, litellm_params: target }],
    litellm_settings: { telemetry: false, num_retries: 0, turn_off_message_logging: true },
    router_settings: { routing_strategy: "simple-shuffle", num_retries: 0, disable_cooldowns: true },
    general_settings: { master_key: key, disable_spend_logs: true, disable_error_logs: true },
  };
}
