import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { cpus } from "node:os";
import { dirname } from "node:path";
import { InvalidArgumentError, Option, program } from "commander";
import { APIS, type Api, CHAT } from "./apis.ts";
import { renderChart } from "./chart.ts";
import { compareTargets } from "./compare.ts";
import { benchmarkFamilies } from "./families.ts";
import { litellm } from "./gateways/litellm.ts";
import { passThrough } from "./gateways/pass-through.ts";
import { portkey } from "./gateways/portkey.ts";
import { portkeyOnWorkerd } from "./gateways/portkey-workerd.ts";
import { INTERVALS, limited, sluice, VARIANTS } from "./gateways/sluice.ts";
import { smg } from "./gateways/smg.ts";
import type { BenchmarkTarget } from "./gateways/target.ts";
import { compareWithGoals } from "./goals.ts";
import { INPUTS, type Input } from "./inputs/matrix.ts";
import { benchmarkInputs } from "./inputs/run.ts";
import * as report from "./report.ts";
import { benchmarkSplitter } from "./splitter/run.ts";
import { benchmarkStartup } from "./startup.ts";
import { SCALINGS, type Scaling, WORKLOADS, type Workload } from "./workloads.ts";

interface Options {
  quick?: boolean;
  json?: boolean;
  peers?: boolean;
  variants?: boolean;
  only?: (Workload | Scaling)[];
  gateways?: BenchmarkTarget[];
  chart?: string;
  families?: boolean;
  inputs?: true | Input[];
  apis?: Api[];
  splitter?: boolean;
  startup?: boolean;
}

const DEFAULT_TARGETS = [sluice, limited, passThrough, portkey];
const PEERS = [portkeyOnWorkerd, litellm, smg];
const TARGETS = [...DEFAULT_TARGETS, ...PEERS, ...VARIANTS, ...INTERVALS];
const ROWS = [...WORKLOADS, ...SCALINGS];
/** Each mode is a separate benchmark, and conflicts with the other modes and with `COMPARISON_OPTIONS`. */
const MODES = ["families", "inputs", "splitter", "startup"];
const COMPARISON_OPTIONS = ["peers", "variants", "only", "gateways", "chart"];

function formatIds(items: { id: string }[]): string {
  return items.map(({ id }) => id).join(", ");
}

function createIdListParser<Item extends { id: string }>(items: Item[]): (list: string) => Item[] {
  return (list) => {
    const ids = new Set(list.split(","));
    const selected = items.filter(({ id }) => ids.has(id));
    if (selected.length < ids.size)
      throw new InvalidArgumentError(`Expected a comma-separated list of: ${formatIds(items)}.`);
    return selected;
  };
}

function parseOutputPath(file: string): string {
  if (!existsSync(dirname(file))) throw new InvalidArgumentError(`The directory ${dirname(file)} does not exist.`);
  return file;
}

function createModeOption(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.conflicts([...MODES, ...COMPARISON_OPTIONS].filter((name) => name !== option.name()));
}

function selectTargets({ gateways, peers, variants }: Options): BenchmarkTarget[] {
  const defaults = variants && !peers ? [sluice] : DEFAULT_TARGETS;
  return gateways ?? [...defaults, ...(peers ? PEERS : []), ...(variants ? [...VARIANTS, ...INTERVALS] : [])];
}

async function runComparison(options: Options, rounds: number): Promise<string> {
  const splitter = options.peers && !options.only ? await benchmarkSplitter(rounds) : [];
  const results = await compareTargets(
    selectTargets(options),
    options.only ?? (options.variants ? WORKLOADS : ROWS),
    rounds,
  );
  if (options.chart) await writeFile(options.chart, renderChart(compareWithGoals(results, splitter)));
  const { isPinned } = results;
  const machine = {
    cpu: cpus()[0]?.model ?? "",
    cores: cpus().length,
    node: process.versions.node,
    pinned: isPinned,
    rounds,
  };
  return (options.json ? report.formatJsonReport : report.formatTextReport)(results, splitter, machine);
}

async function runBenchmark(options: Options): Promise<string> {
  const { quick, json, families, inputs, apis = [CHAT], splitter, startup } = options;
  const rounds = quick ? 3 : 9;
  if (families)
    return (json ? report.formatJsonFamilyReport : report.formatTextFamilyReport)(await benchmarkFamilies(rounds));
  if (splitter) return (json ? report.formatRoundedJson : report.formatSplitterTable)(await benchmarkSplitter(rounds));
  if (startup) return (json ? report.formatRoundedJson : report.formatStartupTables)(await benchmarkStartup(rounds));
  if (!inputs) return runComparison(options, rounds);
  const selected = inputs === true ? INPUTS : inputs;
  return (json ? report.formatRoundedJson : report.formatInputTable)(await benchmarkInputs(selected, apis, rounds));
}

const options = program
  .name("npm run bench --")
  .description("Measure Sluice and its peers in front of a simulated cluster.")
  .option("--quick", "take 3 rounds instead of 9")
  .option("--json", "print JSON instead of tables")
  .option("--peers", "add Portkey on workerd, LiteLLM, SMG and SGLang's detectors; needs python3 and micromamba")
  .option("--variants", "compare Sluice with itself: each API, transport and streamInterval")
  .option("--only <rows>", `run only some of: ${formatIds(ROWS)}`, createIdListParser(ROWS))
  .option("--gateways <ids>", `run only some of: ${formatIds(TARGETS)}`, createIdListParser(TARGETS))
  .option("--chart <file>", "also draw the ratios, as an SVG", parseOutputPath)
  .addOption(createModeOption("--families", "time Sluice alone, with each model family"))
  .addOption(
    createModeOption(
      "--inputs [ids]",
      `time Sluice alone at two sizes, on all or some of: ${formatIds(INPUTS)}`,
    ).argParser(createIdListParser(INPUTS)),
  )
  .option("--apis <ids>", `send the inputs through some of: ${formatIds(APIS)}`, createIdListParser(APIS))
  .addOption(createModeOption("--splitter", "time the splitter alone, against SGLang's detectors; needs micromamba"))
  .addOption(createModeOption("--startup", "measure the bundle's size and a cold start"))
  .parse()
  .opts<Options>();

if (process.platform !== "linux") program.error("The benchmark reads CPU time from /proc, so it needs Linux.");
if (options.apis && !options.inputs)
  program.error("--apis requires --inputs. To measure each API on the workloads, use --variants.");
console.log(await runBenchmark(options));
