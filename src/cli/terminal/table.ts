import stringWidth from "string-width";
import { colors } from "./text.ts";

/** Columns from `firstNumericIndex` on are right-aligned. */
function alignColumns(rows: string[][], firstNumericIndex = Number.POSITIVE_INFINITY): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, stringWidth(cell));
  const padCell = (cell: string, index: number): string => {
    const padding = " ".repeat((widths[index] ?? 0) - stringWidth(cell));
    return index < firstNumericIndex ? cell + padding : padding + cell;
  };
  return rows.map((row) => row.map(padCell).join("  ").trimEnd()).join("\n");
}

/** One line per row and no borders, so that grep and awk can parse the output. */
export function formatTable(headings: string[], rows: string[][], firstNumericIndex?: number): string {
  return alignColumns([headings.map((heading) => colors.bold(heading.toUpperCase())), ...rows], firstNumericIndex);
}

/** Formats aligned key-value lines. Omits entries whose value is empty or undefined. */
export function formatKeyValues(values: Record<string, string | undefined>): string {
  return alignColumns(Object.entries(values).flatMap(([label, value]) => (value ? [[colors.dim(label), value]] : [])));
}
