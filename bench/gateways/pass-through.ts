import { join } from "node:path";
import { bundleWorker } from "../../src/self-host/bundle.ts";
import { startWorkerd } from "../../src/self-host/workerd.ts";
import { type BenchmarkTarget, buildAuthHeaders, HOST, type RunningGateway } from "./target.ts";

export const passThrough: BenchmarkTarget = {
  id: "pass-through",
  title: "Pass-through Worker",
  async start({ url, apiKey }): Promise<RunningGateway> {
    const bundle = await bundleWorker(join(import.meta.dirname, "pass-through-worker.ts"));
    const workerd = await startWorkerd({ bundle, texts: { UPSTREAM: url }, host: HOST, port: 0, log: console.error });
    return { ...workerd, headers: buildAuthHeaders(apiKey) };
  },
};
