const REDRAW_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 2000;

/** Runs `task` and prints its progress to stderr: on one redrawn line on a TTY, else one line per `LOG_INTERVAL_MS`. */
export async function withProgress<Result>(
  task: (reportProgress: (text: string) => void) => Promise<Result>,
): Promise<Result> {
  const updateLine = process.stderr.isTTY ? (await import("log-update")).logUpdateStderr : undefined;
  let printedAt = performance.now();
  try {
    return await task((text) => {
      if (performance.now() - printedAt < (updateLine ? REDRAW_INTERVAL_MS : LOG_INTERVAL_MS)) return;
      printedAt = performance.now();
      (updateLine ?? console.error)(text);
    });
  } finally {
    updateLine?.clear();
    updateLine?.done();
  }
}
