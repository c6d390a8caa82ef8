import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Returns the user and kernel CPU time of all threads of `pid`, from Linux's scheduler statistics. */
export function getCpuMs(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`);
  const nanoseconds = threads.map((id) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8"), 10),
  );
  return nanoseconds.reduce((sum, time) => sum + time, 0) / 1e6;
}

/** This process's CPU affinity before it was first pinned. */
let allowedCpus: RegExpExecArray | null | undefined;

/** Pins `gatewayPids` to one core and this process to another. Returns false without a second core or `taskset`. */
export function pinToSeparateCores(gatewayPids: number[]): boolean {
  allowedCpus ??= /^Cpus_allowed_list:\s*(\d+).*[,-](\d+)$/m.exec(readFileSync("/proc/self/status", "utf8"));
  if (!allowedCpus) return false;
  const [, loadCore = "", gatewayCore = ""] = allowedCpus;
  const pinProcess = (core: string, pid: number): boolean =>
    spawnSync("taskset", ["-apc", core, String(pid)]).status === 0;
  return gatewayPids.every((pid) => pinProcess(gatewayCore, pid)) && pinProcess(loadCore, process.pid);
}
