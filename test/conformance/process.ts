/** Starts a Python server process and waits until it is ready. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const START_TIMEOUT_MS = 120_000;

export interface ServerProcess {
  pid: number | undefined;
  /** The last 3,000 characters of stdout and stderr. */
  getLog(): string;
  hasExited(): boolean;
  stop(): Promise<void>;
}

export function launchProcess(interpreter: string, args: string[], env: NodeJS.ProcessEnv): ServerProcess {
  // Otherwise a router requests its workers' simulated model name from the Hugging Face Hub.
  const child = spawn(interpreter, args, { env: { ...env, HF_HUB_OFFLINE: "1" } });
  const exited = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      log = (log + data).slice(-3000);
    });
  }
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await exited;
  };
  return { pid: child.pid, getLog: () => log, hasExited: () => child.exitCode !== null, stop };
}

export async function waitUntilReady(isReady: () => Promise<boolean>, servers: ServerProcess[]): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await isReady().catch(() => false))) {
    if (Date.now() > deadline || servers.some((server) => server.hasExited())) {
      throw new Error(
        `The server exited, or was not ready within ${START_TIMEOUT_MS} ms:\n${servers.map((server) => server.getLog()).join("\n")}`,
      );
    }
    await sleep(100);
  }
}
