import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";

/** The CLI finds the Worker and package.json relative to its source files. */
const keepSourceUrls: Plugin = {
  name: "keep-source-urls",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      loader: "ts",
      contents: (await readFile(path, "utf8")).replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path))),
    }));
  },
};

/**
 * Writes the CLI to `outputDirectory`/main.js, which starts faster than scripts/sluice.js loads the TypeScript sources.
 * `outputDirectory` must be inside the checkout, so that packages resolve.
 */
export async function buildCli(outputDirectory: string) {
  await build({
    entryPoints: ["src/cli/main.ts"],
    outdir: outputDirectory,
    bundle: true,
    splitting: true,
    packages: "external",
    platform: "node",
    format: "esm",
    target: "node20",
    plugins: [keepSourceUrls],
  });
}
