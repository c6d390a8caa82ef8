import { availableParallelism } from "node:os";
import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";
import { buildConsoleModule, CONSOLE_MODULE } from "./src/self-host/console-module.ts";
import { ADMIN_KEY } from "./test/integration/worker/config.ts";
import { summaryReporter } from "./test/support/summary-reporter.ts";

const IN_WORKERD = "test/integration/worker/**/*.test.ts";
const CONSOLE_ID = "\0console";
const sharedOptions = {
  // Only a hang should time out: many tests start processes, on machines that may be busy.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
  // Most tests wait for other processes, so there are more workers than cores.
  maxWorkers: Math.min(2 * availableParallelism(), 16),
};
// Loading the modules again for each file would take longer than most files' tests.
const nodeOptions = { ...sharedOptions, isolate: false };

export default defineConfig({
  test: {
    reporters: ["default", summaryReporter],
    globalSetup: "test/support/global-setup.ts",
    // A project that extended this config would run the global setup again.
    projects: [
      { extends: false, test: { name: "unit", include: ["test/unit/**/*.test.ts"], ...nodeOptions } },
      {
        extends: false,
        test: {
          name: "integration",
          include: ["test/integration/**/*.test.ts"],
          exclude: [IN_WORKERD],
          ...nodeOptions,
        },
      },
      { extends: false, test: { name: "system", include: ["test/system/**/*.test.ts"], ...nodeOptions } },
      {
        extends: false,
        plugins: [
          {
            name: "console",
            enforce: "pre",
            resolveId: (id) => (id === CONSOLE_MODULE ? CONSOLE_ID : undefined),
            load: (id) => (id === CONSOLE_ID ? buildConsoleModule() : undefined),
          },
          cloudflareTest({
            wrangler: { configPath: "./wrangler.toml" },
            miniflare: { bindings: { SLUICE_ADMIN_KEY: ADMIN_KEY } },
          }),
        ],
        test: { name: "integration-workerd", include: [IN_WORKERD], ...sharedOptions },
      },
    ],
  },
});
