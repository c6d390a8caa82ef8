// Runs the gateway under a light load with injected faults, and then kills it. Requires Linux, for /proc.
import { cpus } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { SoakEnvironment } from "./environment.ts";
import { runKillPhase } from "./kill.ts";
import { runSteadyPhase } from "./steady.ts";

const MAX_PRINTED_LINES = 20;

function createIntegerParser(max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Expected an integer from 0 to ${max}.`);
  };
}

const { minutes, kills, seed } = new Command("bench:soak")
  .option("--minutes <count>", "how long the steady load lasts", createIntegerParser(1440), 20)
  .option("--kills <count>", "how often the gateway is then killed", createIntegerParser(100), 3)
  .option("--seed <number>", "decides every request and fault", createIntegerParser(1e9), 1)
  .parse()
  .opts<{ minutes: number; kills: number; seed: number }>();

const environment = new SoakEnvironment();
const violations: string[] = [];
await environment.open();
try {
  if (minutes > 0) violations.push(...(await runSteadyPhase(environment, seed, minutes * 60_000)));
  if (kills > 0) violations.push(...(await runKillPhase(environment, seed, kills)));
} finally {
  console.log(
    [
      `The gateway printed ${environment.otherLines.length} other lines.`,
      ...environment.otherLines.slice(0, MAX_PRINTED_LINES),
    ].join("\n"),
  );
  await environment.close();
}

console.log(
  [`${violations.length} violations, with seed ${seed}.`, ...violations.slice(0, MAX_PRINTED_LINES)].join("\n"),
);
console.log(`The clusters are simulated. ${cpus()[0]?.model}, ${cpus().length} cores, Node ${process.versions.node}.`);
if (violations.length > 0) process.exitCode = 1;
