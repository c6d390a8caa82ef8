import type { ResultRow } from "./suite.ts";

/** Runs cases in sequence. `knownFailures` maps a case name to why it may fail. Any other failure is printed. */
export async function runCases<Case>(
  title: Pick<ResultRow, "check" | "against">,
  cases: Record<string, Case>,
  runCase: (testCase: Case) => Promise<void>,
  knownFailures: Record<string, string> = {},
): Promise<ResultRow> {
  const failureReasons: (string | undefined)[] = [];
  for (const [name, testCase] of Object.entries(cases)) {
    await runCase(testCase).catch((error) => {
      failureReasons.push(knownFailures[name]);
      if (knownFailures[name]) return;
      console.error(`FAIL ${title.check}, ${title.reference}: ${name}\n${String(error).slice(0, 1200)}\n`);
    });
  }
  const total = Object.keys(cases).length;
  return {
    ...title,
    passed: total - failureReasons.length,
    total,
    note: failureReasons.every(Boolean) ? failureReasons.join(" ") : undefined,
  };
}
