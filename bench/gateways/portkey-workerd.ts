/**
 * Portkey publishes only its Node build: the Hono app that its Worker exports, followed by a launcher. With the
 * launcher removed, the app runs on workerd and uses its code paths for that runtime.
 */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { transform } from "esbuild";
import { bundleWorker } from "../../src/self-host/bundle.ts";
import { startWorkerd } from "../../src/self-host/workerd.ts";
import { buildPortkeyHeaders, ensurePortkeyScript } from "./portkey.ts";
import { type BenchmarkTarget, HOST, type RunningGateway } from "./target.ts";

/** The app's last route, and the launcher's first statement. */
const LAUNCHER_BOUNDARY = /(\w+)\.delete\("\/v1\/\*",\w+,\w+\);(?=const \w+=process\.argv)/;
/** Only the launcher and the Redis cache use these. */
const NODE_ONLY_IMPORTS = /import[^;]*from"(?:@hono\/node-server|@hono\/node-ws|ws|ioredis)";/g;
/** Only the download of one provider's batch results uses it. */
const AVRO_REQUIRE = 'require("avsc")';
const BUILT_IN_MODULES = /(?<=from"|import\(")(?:https|path|url|fs|fs\/promises)(?=")/g;

export const portkeyOnWorkerd: BenchmarkTarget = {
  id: "portkey-workerd",
  title: "Portkey on workerd",
  async start(upstream): Promise<RunningGateway> {
    const script = ensurePortkeyScript();
    const entry = join(script, "../worker.js");
    await writeFile(entry, convertToWorker(await readFile(script, "utf8")));
    const bundle = await bundleWorker(entry);
    // Portkey's deploy script also minifies.
    const { code } = await transform(bundle.code, { minify: true });
    const texts = { TRUSTED_CUSTOM_HOSTS: HOST };
    const workerd = await startWorkerd({ bundle: { ...bundle, code }, texts, host: HOST, port: 0, log: console.error });
    return { ...workerd, headers: buildPortkeyHeaders(upstream) };
  },
};

function convertToWorker(source: string): string {
  const boundary = LAUNCHER_BOUNDARY.exec(source);
  if (!boundary) throw new Error("Portkey's build has changed: the start of its Node launcher was not found.");
  const app = source.slice(0, boundary.index + boundary[0].length);
  return `${app.replace(NODE_ONLY_IMPORTS, "").replace(AVRO_REQUIRE, "undefined").replace(BUILT_IN_MODULES, "node:$&")}export default ${boundary[1]};`;
}
