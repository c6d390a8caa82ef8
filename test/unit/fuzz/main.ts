// `npm run fuzz -- [SECONDS] [FIRST_SEED]` runs the fuzz tests of the parsers with one seed after another.
import { spawnSync } from "node:child_process";
import { stripVTControlCharacters } from "node:util";

const HEAP_LIMIT_MB = 512;
const ROUND_TIMEOUT_MS = 300_000;
const CASE_FACTOR = 3;

const [seconds = 300, firstSeed = 2] = process.argv.slice(2).map(Number);
if (!(seconds > 0) || !Number.isInteger(firstSeed)) throw new Error("Usage: npm run fuzz -- [SECONDS] [FIRST_SEED]");

const deadline = Date.now() + seconds * 1000;
const TEST_FILES = ["cost", "frames", "json", "requests", "splitter"].map((name) => `test/unit/fuzz/${name}.test.ts`);
const VITEST_ARGUMENTS = ["node_modules/vitest/vitest.mjs", "run", ...TEST_FILES];
let caseCount = 0;
for (let seed = firstSeed; Date.now() < deadline; seed++) {
  const setting = `${CASE_FACTOR}:${seed}`;
  // Threads, so that the timeout also ends a test that is stuck in a loop.
  const { status, error, stdout, stderr } = spawnSync(
    process.execPath,
    [...VITEST_ARGUMENTS, "--pool=threads", "--maxWorkers=1"],
    {
      env: { ...process.env, FUZZ: setting, NODE_OPTIONS: `--max-old-space-size=${HEAP_LIMIT_MB}` },
      timeout: ROUND_TIMEOUT_MS,
      killSignal: "SIGKILL",
      encoding: "utf8",
    },
  );
  if (status !== 0) {
    console.error(stdout, stderr, error?.message ?? "", `\nTo reproduce: FUZZ=${setting} npm test -- test/unit/fuzz`);
    process.exit(1);
  }
  for (const [, count] of stripVTControlCharacters(stdout).matchAll(/^(\d+) cases passed$/gm))
    caseCount += Number(count);
  console.log(`seed ${seed}: ${caseCount} cases so far`);
}
