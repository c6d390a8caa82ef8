import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { Upstream } from "../gateways/target.ts";

export interface Region extends Upstream {
  countOpenResponses(): Promise<number>;
  /** Uses SIGKILL, so that the region cannot shut down gracefully. */
  kill(): Promise<void>;
}

export async function startRegion(apiKey: string): Promise<Region> {
  const child = fork(join(import.meta.dirname, "region-process.ts"), { env: { CLUSTER_KEY: apiKey } });
  const exited = once(child, "exit");
  const [url] = await Promise.race([once(child, "message"), exited]);
  if (typeof url !== "string") throw new Error("The region process exited before it started listening.");
  return {
    url,
    apiKey,
    async countOpenResponses(): Promise<number> {
      child.send("count");
      const [count] = await once(child, "message");
      return count;
    },
    async kill(): Promise<void> {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
