import { launchProcess, waitUntilReady } from "../../test/conformance/process.ts";
import { type Environment, ensureEnvironment } from "../../test/conformance/python.ts";
import { findFreePort } from "../../test/conformance/wire/sglang.ts";
import { HOST, type RunningGateway } from "./target.ts";

interface PythonPeer {
  environment: Environment;
  /** The interpreter's arguments. `--host` and `--port` are appended. */
  args: string[];
  /** The complete environment. Nothing is inherited, since the peers read proxy, database and cloud variables. */
  env: Record<string, string>;
  readinessPath: string;
  headers: RunningGateway["headers"];
}

export async function startPythonPeer({
  environment,
  args,
  env,
  readinessPath,
  headers,
}: PythonPeer): Promise<RunningGateway> {
  const interpreter = await ensureEnvironment(environment);
  const port = await findFreePort();
  const url = `http://${HOST}:${port}`;
  const program = launchProcess(interpreter, [...args, "--host", HOST, "--port", `${port}`], env);
  try {
    await waitUntilReady(async () => (await fetch(url + readinessPath)).ok, [program]);
  } catch (error) {
    await program.stop();
    throw error;
  }
  return { url, headers, pid: program.pid, stop: program.stop };
}
