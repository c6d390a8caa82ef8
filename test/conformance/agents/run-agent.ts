/** Runs an agent in temporary directories. It inherits no environment variable except `PATH`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { LaunchConfig } from "./agents.ts";

const TIMEOUT_MS = 90_000;

export interface AgentResult {
  code: number | null;
  stdout: string;
  stderr: string;
  /** URLs of other hosts that the agent requested through its proxy. The proxy forwards nothing. */
  externalRequests: string[];
}

export async function runAgent(command: string, config: LaunchConfig, root: string, cwd: string): Promise<AgentResult> {
  const [HOME, TMPDIR] = [join(root, "home"), join(root, "tmp")];
  await Promise.all([mkdir(HOME), mkdir(TMPDIR)]);
  for (const [name, content] of Object.entries(config.files ?? {})) {
    await mkdir(dirname(join(HOME, name)), { recursive: true });
    await writeFile(join(HOME, name), content);
  }

  const externalRequests: string[] = [];
  const proxy = createServer(({ url = "" }, response) => {
    externalRequests.push(url);
    response.writeHead(403).end();
  }).on("connect", ({ url = "" }, socket) => {
    externalRequests.push(url);
    socket.destroy();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const proxyUrl = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const proxyEnv = { HTTP_PROXY: proxyUrl, HTTPS_PROXY: proxyUrl, NO_PROXY: "127.0.0.1" };

  try {
    const env = { PATH: process.env.PATH, HOME, TMPDIR, ...proxyEnv, ...config.env };
    const child = spawn(command, config.args, { cwd, env, stdio: ["ignore", "pipe", "pipe"], timeout: TIMEOUT_MS });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return { code, stdout, stderr, externalRequests };
  } finally {
    proxy.close();
  }
}
