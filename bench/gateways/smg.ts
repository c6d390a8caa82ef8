import { ROUTERS } from "../../test/conformance/routers/environments.ts";
import { findFreePort } from "../../test/conformance/wire/sglang.ts";
import { startPythonPeer } from "./python-peer.ts";
import { type BenchmarkTarget, buildAuthHeaders, HOST } from "./target.ts";

/** Features that a proxy to a single worker does not need. */
const DISABLED_FEATURES = ["retries", "circuit-breaker", "health-check", "load-monitoring", "tokenizer-autoload"];

/** SGLang's own router, in Rust, with an HTTP worker. */
export const smg: BenchmarkTarget = {
  id: "smg",
  title: "SMG",
  start: async ({ url, apiKey }) =>
    startPythonPeer({
      environment: ROUTERS,
      args: [
        ...["-m", "smg.launch_router", "--worker-urls", url, "--api-key", apiKey, "--policy", "passthrough"],
        ...["--prometheus-host", HOST, "--prometheus-port", `${await findFreePort()}`],
        ...["--log-level", "error", "--history-backend", "none"],
        ...DISABLED_FEATURES.map((feature) => `--disable-${feature}`),
      ],
      // The process is pinned to one core.
      env: { TOKIO_WORKER_THREADS: "1" },
      readinessPath: "/readiness",
      headers: buildAuthHeaders(apiKey),
    }),
};
