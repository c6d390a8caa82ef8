import { build, type Plugin } from "esbuild";
import { PACKAGE_ROOT } from "./package-root.ts";

/** The module specifier under which the Worker imports the console's browser code. */
export const CONSOLE_MODULE = "#console";

/** Builds the source of `CONSOLE_MODULE` from src/console. */
export async function buildConsoleModule(): Promise<string> {
  const [script, style] = await Promise.all(["src/console/main.tsx", "src/console/style.css"].map(buildForBrowser));
  return `export const SCRIPT = ${JSON.stringify(script)};\nexport const STYLE = ${JSON.stringify(style)};\n`;
}

/** Builds `CONSOLE_MODULE` in memory, so that gateways that start concurrently share no output file. */
export const consolePlugin: Plugin = {
  name: "console",
  setup(bundler): void {
    bundler.onResolve({ filter: new RegExp(`^${CONSOLE_MODULE}$`) }, ({ path }) => ({ path, namespace: "console" }));
    bundler.onLoad({ filter: /./, namespace: "console" }, async () => ({ contents: await buildConsoleModule() }));
  },
};

async function buildForBrowser(entry: string): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: PACKAGE_ROOT,
    entryPoints: [entry],
    tsconfig: "tsconfig.console.json",
    bundle: true,
    write: false,
    minify: true,
    format: "esm",
    target: "es2022",
    logLevel: "silent",
  });
  return outputFiles.map((file) => file.text).join("");
}
