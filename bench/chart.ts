/** Renders a run's ratios on a logarithmic axis, as an SVG with its own background for light and dark themes. */
import type { GoalComparison } from "./goals.ts";
import { formatRounded } from "./report.ts";

type ComparisonWithRatio = GoalComparison & { ratio: number };

const WIDTH = 760;
const COLUMNS = { workload: 16, baseline: 190, ratio: 372, plotStart: 396, plotEnd: 736 };
const PLOT_TOP = 84;
const ROW_HEIGHT = 20;
const GROUP_GAP = 10;

const STYLE = `
svg { --background: #fff; --foreground: #1f2328; --muted: #59636e; --rule: #d1d9e0; --met: #0969da; --missed: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --background: #0d1117; --foreground: #f0f6fc; --muted: #9198a1; --rule: #3d444d; --met: #4493f8; --missed: #f0883e }
}
text { font: 12px system-ui, sans-serif; fill: var(--foreground); dominant-baseline: central }
.background { fill: var(--background) } .title { font-size: 14px; font-weight: 600 } .muted { fill: var(--muted) }
.end { text-anchor: end } .middle { text-anchor: middle }
.rule { stroke: var(--rule) } .parity { stroke: var(--muted) }
.target { stroke: var(--foreground); stroke-width: 2 } .stretch { stroke: var(--muted); stroke-width: 2; stroke-dasharray: 2 2 }
.met { fill: var(--met) } .missed { fill: var(--missed) } .no-goal { fill: var(--muted) }
`;

const TITLE = "Sluice's cost over each peer's. Left of 1, Sluice costs less.";

export function renderChart(comparisons: GoalComparison[]): string {
  const rows = comparisons.filter((comparison): comparison is ComparisonWithRatio => (comparison.ratio ?? 0) > 0);
  const exponents = rows.flatMap(({ ratio, target = 1, stretch = 1 }) => [ratio, target, stretch]).map(Math.log10);
  const minExponent = Math.floor(Math.min(-1, ...exponents));
  const maxExponent = Math.max(0, ...exponents) + 0.15;
  const getX = (ratio: number): number =>
    Math.round(
      COLUMNS.plotStart +
        ((Math.log10(ratio) - minExponent) / (maxExponent - minExponent)) * (COLUMNS.plotEnd - COLUMNS.plotStart),
    );

  let y = PLOT_TOP - ROW_HEIGHT - GROUP_GAP;
  const marks = rows.map((row, index) => {
    const isGroupStart = row.title !== rows[index - 1]?.title;
    y += ROW_HEIGHT + (isGroupStart ? GROUP_GAP : 0);
    const separatorY = y - (ROW_HEIGHT + GROUP_GAP) / 2;
    const groupHeader =
      renderLine("rule", COLUMNS.workload, separatorY, WIDTH - COLUMNS.workload, separatorY) +
      renderText("", COLUMNS.workload, y, row.title);
    return (isGroupStart ? groupHeader : "") + renderRow(row, y, getX);
  });
  const bottom = y + ROW_HEIGHT;
  const axis = Array.from(
    { length: Math.floor(maxExponent) - minExponent + 1 },
    (_, step) => 10 ** (minExponent + step),
  ).map(
    (ratio) =>
      renderLine(ratio === 1 ? "parity" : "rule", getX(ratio), PLOT_TOP - 15, getX(ratio), bottom - 5) +
      renderText("muted middle", getX(ratio), bottom + 6, `${formatRounded(ratio)}×`),
  );
  const height = bottom + 24;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${TITLE}</title><style>${STYLE}</style>`,
    `<rect class="background" width="${WIDTH}" height="${height}" rx="6"/>`,
    renderText("title", COLUMNS.workload, 22, TITLE),
    renderLegend(48),
    ...axis,
    ...marks,
    "</svg>\n",
  ].join("\n");
}

/** The dot's color compares `ratio` with `target`, or with `stretch` if there is no `target`. */
function renderRow(
  { baseline, ratio, target, stretch }: ComparisonWithRatio,
  y: number,
  getX: (ratio: number) => number,
): string {
  const limit = target ?? stretch;
  const outcome = limit === undefined ? "no-goal" : ratio <= limit ? "met" : "missed";
  return [
    renderText("muted", COLUMNS.baseline, y, baseline.title),
    renderText("end", COLUMNS.ratio, y, ratio.toPrecision(2)),
    renderDot(outcome, getX(ratio), y),
    target ? renderTick("target", getX(target), y) : "",
    stretch ? renderTick("stretch", getX(stretch), y) : "",
  ].join("");
}

function renderLegend(y: number): string {
  const entries = [
    [renderDot, "met", "met"],
    [renderDot, "missed", "missed"],
    [renderDot, "no-goal", "no goal"],
    [renderTick, "target", "target"],
    [renderTick, "stretch", "stretch"],
  ] as const;
  const getEntryX = (index: number): number => COLUMNS.workload + 5 + index * 80;
  return entries
    .map(
      ([renderMark, className, label], index) =>
        renderMark(className, getEntryX(index), y) + renderText("muted", getEntryX(index) + 10, y, label),
    )
    .join("");
}

function renderDot(className: string, x: number, y: number): string {
  return `<circle class="${className}" cx="${x}" cy="${y}" r="5"/>`;
}

function renderTick(className: string, x: number, y: number): string {
  return renderLine(className, x, y - 7, x, y + 7);
}

function renderLine(className: string, x1: number, y1: number, x2: number, y2: number): string {
  return `<path class="${className}" d="M${x1} ${y1}L${x2} ${y2}"/>`;
}

function renderText(className: string, x: number, y: number, content: string): string {
  return `<text class="${className}" x="${x}" y="${y}">${content}</text>`;
}
