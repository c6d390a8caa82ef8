import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { type AddressInfo, createServer, isIPv6 } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { LaunchError } from "./launch-error.ts";
import { buildWorkerdConfig, CONFIG_FILE, type WorkerDefinition } from "./workerd-config.ts";

export interface WorkerdOptions extends WorkerDefinition {
  host: string;
  /** 0 selects a free port. */
  port: number;
  /** Receives each line that workerd or the Worker prints. By default they inherit this process's stdout and stderr. */
  log?(line: string): void;
  /** File descriptors for workerd to inherit. If set, `log` receives only stderr. */
  descriptors?: { stdout: number; lock: number };
}

export interface Workerd {
  url: string;
  pid: number;
  /** Resolves when the process exits for any reason, with its exit code or signal name. */
  ended: Promise<number | string>;
  /** Sends SIGTERM, which drains in-flight requests, and waits for the process to exit. */
  stop(): Promise<void>;
  /** Sends SIGKILL. */
  kill(): void;
}

const WORKERD_BINARY: string = createRequire(import.meta.url)("workerd").default;
/** Time from SIGTERM to SIGKILL. workerd would otherwise wait indefinitely for a client that does not read. */
const SHUTDOWN_TIMEOUT_MS = 20_000;
// workerd uses the system's CA certificates, whose location these variables can override.
const { SSL_CERT_FILE, SSL_CERT_DIR } = process.env;

/** Runs one Worker directly on the workerd binary, with no proxy. Resolves once it is listening. */
export async function startWorkerd(options: WorkerdOptions): Promise<Workerd> {
  const host = await resolveBindAddress(options.host, options.port);
  const { files, env } = buildWorkerdConfig(options, `${host}:${options.port}`);
  const configDirectory = await mkdtemp(join(tmpdir(), "sluice-"));
  try {
    await Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(configDirectory, name), text)));
    const { descriptors } = options;
    const output = options.log ? "pipe" : "inherit";
    const child = spawn(WORKERD_BINARY, ["serve", "--control-fd=3", join(configDirectory, CONFIG_FILE)], {
      env: { SSL_CERT_FILE, SSL_CERT_DIR, ...env },
      stdio: ["ignore", descriptors?.stdout ?? output, output, "pipe", descriptors?.lock ?? "ignore"],
      // Use a separate process group: a terminal's SIGINT would terminate workerd without draining it.
      detached: true,
    });
    await once(child, "spawn");
    return await superviseWorkerd(child, host, options.log);
  } finally {
    await rm(configDirectory, { recursive: true });
  }
}

async function superviseWorkerd(child: ChildProcess, host: string, log: WorkerdOptions["log"]): Promise<Workerd> {
  const pid = child.pid as number;
  const [, stdout, stderr, control] = child.stdio as unknown as [null, Readable | null, Readable | null, Readable];
  if (log) for (const input of [stdout, stderr]) if (input) createInterface({ input }).on("line", log);

  const watchdog = startWatchdog(pid);
  const ended = once(child, "close").then(([code, signal]): number | string => {
    watchdog.kill("SIGKILL");
    return code ?? signal;
  });

  const port = await readListeningPort(control);
  if (port === undefined) throw new LaunchError(`workerd exited (${await ended}) before it started listening.`);
  const stop = async (): Promise<void> => {
    child.kill("SIGTERM");
    const killTimer = setTimeout(() => child.kill("SIGKILL"), SHUTDOWN_TIMEOUT_MS);
    await ended;
    clearTimeout(killTimer);
  };
  return { url: `http://${host}:${port}`, pid, ended, stop, kill: () => void child.kill("SIGKILL") };
}

async function readListeningPort(control: Readable): Promise<number | undefined> {
  for await (const line of createInterface({ input: control })) {
    const message: { event: string; port?: number } = JSON.parse(line);
    if (message.event === "listen") return message.port;
  }
  return undefined;
}

/** Kills `pid` if this process exits first. Any exit, even by SIGKILL, closes the watchdog's stdin. */
function startWatchdog(pid: number): ChildProcess {
  const script = `process.stdin.resume().on("end", () => process.kill(${pid}, "SIGKILL"))`;
  return spawn(process.execPath, ["-e", script], { env: {}, stdio: ["pipe", "ignore", "ignore"], detached: true });
}

/**
 * Resolves `host` to an IP address in URL form. Binds `port` once as a test, because workerd reports a port in use with
 * a C++ stack trace.
 */
async function resolveBindAddress(host: string, port: number): Promise<string> {
  const probe = createServer().listen(port, host);
  await once(probe, "listening").catch((error: NodeJS.ErrnoException) => {
    const cause =
      error.code === "EADDRINUSE" ? "the port is already in use. Choose another with --port." : error.message;
    throw new LaunchError(`Cannot listen on port ${port} of ${host}: ${cause}`);
  });
  const { address } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return isIPv6(address) ? `[${address}]` : address;
}
