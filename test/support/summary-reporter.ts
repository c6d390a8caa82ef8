import type { Reporter } from "vitest/node";

/** Prints one plain summary line for CI. A file that did not load, or an unhandled error, counts as a failure. */
export const summaryReporter: Reporter = {
  onTestRunEnd(modules, unhandledErrors) {
    const countTests = (state: "passed" | "failed" | "skipped") =>
      modules.flatMap((module) => [...module.children.allTests(state)]).length;
    const failedModuleCount = modules.filter((module) => module.errors().length > 0).length;
    const skipped = countTests("skipped") > 0 ? `, ${countTests("skipped")} skipped` : "";
    console.log(
      `${countTests("passed")} passed, ${countTests("failed") + failedModuleCount + unhandledErrors.length} failed${skipped}`,
    );
  },
};
