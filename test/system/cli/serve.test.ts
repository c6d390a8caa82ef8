import { exec, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { startSimulator } from "../../../src/simulator/simulator.ts";
import { createKey } from "../../../src/tenants/keys.ts";
import { createTempDirectory, LONG_TIMEOUT, spawnServe } from "../../support/cli/launcher.ts";
import { Client } from "../../support/client.ts";
import { mockPausedStream } from "../../support/mock-responses.ts";

const family = "deepseek-v4";

async function startCluster(apiKey?: string) {
  const cluster = await startSimulator({ family, apiKey });
  cluster.script = () => ({ output: "Hello." });
  onTestFinished(() => cluster.close());
  return cluster;
}

describe("with no arguments", () => {
  it("serves every family from simulated regions, and prints a curl that works", async () => {
    const demo = spawnServe([]);
    expect(await demo.waitForUrl()).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect(await demo.waitForOutput(/regions, (.*), are simulated/)).toBe("simulated-eu and simulated-us");

    const { stdout } = await promisify(exec)(await demo.waitForOutput(/^(curl .*')\n/ms));
    expect(JSON.parse(stdout).choices[0].message.content).toContain("simulated");
    const client = await demo.createClient();
    for (const model of FAMILIES.keys()) expect((await client.chat({ model })).content).toContain("You said: Hi");

    expect(await demo.waitForOutput(/Console +(\S+)/)).toBe(`${await demo.waitForUrl()}/console`);
    const headers = { authorization: `Bearer ${await demo.waitForOutput(/Admin key +(\S+) /)}` };
    expect((await fetch(`${await demo.waitForUrl()}/admin/tenants`, { headers })).status).toBe(200);

    process.kill(demo.pid, "SIGTERM");
    expect((await demo.exit).code).toBe(0);
  });

  it("generates a new API key at each start", async () => {
    const [first, second] = await Promise.all([spawnServe([]).createClient(), spawnServe([]).createClient()]);
    expect(first.apiKey).not.toBe(second.apiKey);
  });
});

describe("--cluster", () => {
  it("needs no file, and takes the cluster's key from the environment", async () => {
    const cluster = await startCluster("cluster-secret");
    const env = { SLUICE_CLUSTER_KEY: "cluster-secret" };
    const gateway = spawnServe(["--cluster", `${cluster.url}/v1`, "--family", family], { env });
    expect((await (await gateway.createClient()).chat({ model: family })).content).toBe("Hello.");

    process.kill(gateway.pid, "SIGTERM");
    expect((await gateway.exit).output).not.toContain("cluster-secret");
  });
});

describe("--config", () => {
  const { key, hash } = createKey();
  const model = 'modèle "4" \\ $HOME';
  const buildConfigFiles = (url: string) => ({
    "sluice.yaml": JSON.stringify({
      clusters: { eu: { url, region: "eu", apiKeyEnv: "EU_KEY", headersEnv: { "cf-access-client-id": "ACCESS_ID" } } },
      models: { [model]: { stable: "a", versions: { a: { family, clusters: ["eu"] } } } },
      tenants: { acme: { keyHashes: [hash] } },
    }),
  });

  it("serves the file, with the secrets that it names", async () => {
    const env = { EU_KEY: 'a"b\\c', ACCESS_ID: "client.access" };
    const cluster = await startCluster(env.EU_KEY);
    const gateway = spawnServe(["--config", "sluice.yaml", "--state", "a/b"], {
      env,
      files: buildConfigFiles(cluster.url),
    });
    expect((await new Client(await gateway.waitForUrl(), key).chat({ model })).content).toBe("Hello.");
    expect(cluster.lastCall.headers["cf-access-client-id"]).toBe("client.access");
  });

  it("is sluice.yaml by default, with secrets from .env, except under the checkout's `npm start`", async () => {
    const cluster = await startCluster("eu-secret");
    const secrets = "\uFEFFEU_KEY=eu-secret\r\nACCESS_ID='b'\r\nSLUICE_ADMIN_KEY=admin-secret\r\n";
    const files = { ...buildConfigFiles(cluster.url), ".env": secrets };
    const gateway = spawnServe([], { files });
    const demo = spawnServe([], { files, env: { npm_lifecycle_event: "start", npm_package_name: "sluice-gateway" } });
    expect((await new Client(await gateway.waitForUrl(), key).chat({ model })).content).toBe("Hello.");
    expect(await demo.waitForOutput(/(This is a demo.*curl)/s)).not.toContain("admin-secret");
  });

  it("does not share its state directory with another process", async () => {
    const state = createTempDirectory();
    const setup = { env: { EU_KEY: "a", ACCESS_ID: "b" }, files: buildConfigFiles("http://127.0.0.1:1") };
    await spawnServe(["--config", "sluice.yaml", "--state", state], setup).waitForUrl();
    const { exit } = spawnServe(["--config", "sluice.yaml", "--state", state], setup);
    expect(await exit).toEqual({ code: 1, output: expect.stringContaining("another Sluice is using it") });
  });

  it("names every variable that is missing", async () => {
    const { exit } = spawnServe(["--config", "sluice.yaml"], { files: buildConfigFiles("http://127.0.0.1:1") });
    expect(await exit).toEqual({ code: 1, output: expect.stringMatching(/"eu" needs .* EU_KEY.*\n.* ACCESS_ID/) });
  });
});

describe("startup errors", () => {
  it.each([
    ["--config absent.yaml", /^Cannot read the config file absent\.yaml/],
    ["--config a.yaml --family kimi-k3", /--config.* cannot be used with .*--family/],
    ["--cluster http://127.0.0.1:1", /--cluster and --family must be used together/],
    ["--cluster localhost:30000 --family kimi-k3", /^--cluster: expected an http or https URL/],
    ["--cluster http://127.0.0.1:1 --family llama", /Allowed choices are .*kimi-k3/],
    ["--port 65536", /--port.*0 to 65535/],
    ["--host=", /--host.*empty/],
  ])("explains %s in one line", async (args, cause) => {
    const { code, output } = await spawnServe(args.split(" ")).exit;
    expect(code).toBe(1);
    expect(output.trimEnd().split("\n")).toEqual([expect.stringMatching(cause)]);
  });

  it("reports a port that is in use", async () => {
    const { port } = new URL((await startCluster()).url);
    const { code, output } = await spawnServe(["--port", port]).exit;
    expect(code).toBe(1);
    expect(output).toContain(`port ${port} of 127.0.0.1: the port is already in use`);
  });
});

describe("shutdown", () => {
  /** Lists running processes. Excludes zombies, which have exited but are not yet reaped. */
  const listProcesses = () =>
    execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,comm="], { encoding: "utf8" })
      .trim()
      .split("\n")
      .map((line) => line.trim().split(/\s+/))
      .filter(([, , state]) => !state.startsWith("Z"))
      .map(([pid, parent, , command]) => ({ pid: Number(pid), parent: Number(parent), command }));

  /** A launcher with one stream open, which the cluster finishes on `resume`. */
  async function launchWithOpenStream() {
    const cluster = await startCluster();
    const resume = mockPausedStream(cluster, "Hello", ", world.");
    const gateway = spawnServe(["--cluster", cluster.url, "--family", family]);
    const started = Promise.withResolvers();
    const response = (await gateway.createClient()).stream({ model: family }, started.resolve).catch((error) => error);
    await Promise.race([started.promise, response]);

    const children = listProcesses().filter(({ parent }) => parent === gateway.pid);
    const workerd = children.find(({ command }) => command.endsWith("workerd"));
    expect(workerd).toBeDefined();
    const listRunningChildren = () => listProcesses().filter(({ pid }) => children.some((child) => child.pid === pid));
    return {
      gateway,
      response,
      resume,
      workerd,
      waitForChildrenExit: () => expect.poll(listRunningChildren, LONG_TIMEOUT).toEqual([]),
    };
  }

  it.each([
    ["SIGTERM", "launcher"],
    ["SIGTERM", "process group"],
    ["SIGINT", "launcher"],
    ["SIGINT", "process group"],
  ])("%s to the %s lets an open stream finish, and terminates every child", async (signal, target) => {
    const { gateway, response, resume, waitForChildrenExit } = await launchWithOpenStream();
    process.kill(target === "launcher" ? gateway.pid : -gateway.pid, signal);
    const health = `${await gateway.waitForUrl()}/healthz`;
    await expect.poll(async () => (await fetch(health)).status, LONG_TIMEOUT).toBe(503);

    resume();
    expect(await response).toMatchObject({ content: "Hello, world.", finish: "stop" });
    expect((await gateway.exit).code).toBe(0);
    await waitForChildrenExit();
  });

  it("leaves no workerd behind when it is killed", async () => {
    const { gateway, response, waitForChildrenExit } = await launchWithOpenStream();
    process.kill(-gateway.pid, "SIGKILL");
    await waitForChildrenExit();
    expect(await response).toBeInstanceOf(Error);
  });

  it("fails when workerd dies, so that a supervisor restarts it", async () => {
    const { gateway, workerd, waitForChildrenExit } = await launchWithOpenStream();
    process.kill(workerd.pid, "SIGKILL");
    expect(await gateway.exit).toEqual({ code: 1, output: expect.stringContaining("ended unexpectedly (SIGKILL)") });
    await waitForChildrenExit();
  });
});
