/** Runs the suites named on the command line, or all, and prints one table. A failure without a `note` fails the run. */
import { existsSync, readdirSync } from "node:fs";
import type { ResultRow, Suite } from "./suite.ts";

const getSuiteUrl = (name: string): URL => new URL(`${name}/suite.ts`, import.meta.url);
const suiteNames = readdirSync(import.meta.dirname).filter((name) => existsSync(getSuiteUrl(name)));
const requestedNames = process.argv.slice(2);
const unknownName = requestedNames.find((name) => !suiteNames.includes(name));
if (unknownName) {
  console.error(`Unknown suite "${unknownName}"; expected one of: ${suiteNames.join(", ")}.`);
  process.exit(2);
}

async function runSuite(name: string): Promise<ResultRow[]> {
  console.error(`Running ${name}…`);
  try {
    const { suite }: { suite: Suite } = await import(getSuiteUrl(name).href);
    const rows = await suite.run();
    if (rows.length === 0) throw new Error("The suite returned no result rows.");
    return rows;
  } catch (error) {
    console.error(error);
    return [{ check: "the suite completes", reference: "", passed: 0, total: 1 }];
  }
}

function getVerdict({ passed, total, note }: ResultRow): "ok" | "explained" | "not run" | "FAILED" {
  if (total === 0) return "FAILED";
  if (passed === total) return "ok";
  if (!note) return "FAILED";
  return passed === 0 ? "not run" : "explained";
}

const table = [["Suite", "Check", "Against", "Passed", "Result"]];
const notes: string[] = [];
for (const name of requestedNames.length > 0 ? requestedNames : suiteNames) {
  for (const row of await runSuite(name)) {
    const verdict = getVerdict(row);
    if (verdict === "FAILED") process.exitCode = 1;
    const footnote = row.note ? ` [${notes.push(row.note)}]` : "";
    table.push([name, row.check, row.reference, `${row.passed}/${row.total}`, verdict + footnote]);
  }
}

const getColumnWidth = (column: number): number => Math.max(...table.map((cells) => cells[column]?.length ?? 0));
for (const cells of table)
  console.log(`| ${cells.map((cell, index) => cell.padEnd(getColumnWidth(index))).join(" | ")} |`);
for (const [index, note] of notes.entries()) console.log(`\n[${index + 1}] ${note}`);
