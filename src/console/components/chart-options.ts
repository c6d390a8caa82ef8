// Converts a `ChartSpec` to uPlot's data and options.
import uPlot from "uplot";

type Values = (number | null)[];

export interface Series {
  label: string;
  /** The N of the style sheet's `--series-N` color. */
  color: number;
  values: Values;
  bounds?: { lower: Values; upper: Values };
}

export interface ChartSpec {
  /** Bars are stacked, one per UTC day. */
  kind: "bars" | "lines" | "steps";
  /** Unix timestamps in milliseconds. */
  times: number[];
  series: Series[];
  formatTime(time: number): string;
  formatValue(value: number): string;
  /** The maximum of the y axis. By default it is derived from the largest value. */
  yMax?: number;
  height: number;
}

const DAY_MS = 86_400_000;
const MIN_TIME_SPAN_MS = 4000;
const FONT = "12px system-ui, sans-serif";
/** The alpha channel of filled areas, appended to a six-digit hex color. */
const FILL_ALPHA = "2b";

/** Returns a getter for a CSS color variable. uPlot calls it on each draw, so the canvas follows the color scheme. */
function createColorGetter(name: string, opacity = ""): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`) + opacity;
}

/** Returns each uPlot series with its values, in drawing order. */
function buildLayers({ kind, series, times }: ChartSpec): [uPlot.Series, Values][] {
  const noPoints = { points: { show: false } };
  if (kind === "bars") {
    const paths = uPlot.paths.bars?.({ size: [0.7, 56] });
    const sumSeries = (stacked: Series[]): Values =>
      times.map((_, index) => stacked.reduce((sum, { values }) => sum + (values[index] ?? 0), 0));
    return series
      .map(({ color }, index): [uPlot.Series, Values] => [
        { ...noPoints, paths, width: 0, fill: createColorGetter(`series-${color}`) },
        sumSeries(series.slice(0, index + 1)),
      ])
      .reverse();
  }
  const boundValues = series.flatMap(({ bounds }) => (bounds ? [bounds.upper, bounds.lower] : []));
  return [
    ...boundValues.map((values): [uPlot.Series, Values] => [{ ...noPoints, stroke: "transparent" }, values]),
    ...series.map(({ color, values }, index): [uPlot.Series, Values] => {
      const stroke = createColorGetter(`series-${color}`);
      const points = {
        show: () => false,
        filter: (plot: uPlot, index: number) => findIsolatedIndices(plot.data[index]),
        stroke,
      };
      const steps = {
        paths: uPlot.paths.stepped?.({ align: 1 }),
        fill: createColorGetter(`series-${color}`, FILL_ALPHA),
      };
      // Dashes distinguish the lines without relying on color.
      const dash = index < series.length - 1 ? [8, 5] : undefined;
      return [{ stroke, width: 2, dash, points, ...(kind === "steps" && steps) }, values];
    }),
  ];
}

/** Returns the indices of values with no adjacent value, which a line would not show. */
function findIsolatedIndices(values: ArrayLike<number | null | undefined> = []): number[] {
  const hasValue = (index: number): boolean => typeof values[index] === "number";
  return Array.from(values, (_, index) => index).filter(
    (index) => hasValue(index) && !hasValue(index - 1) && !hasValue(index + 1),
  );
}

export function buildPlotData(plot: ChartSpec): uPlot.AlignedData {
  return [plot.times, ...buildLayers(plot).map(([, values]) => values)];
}

/** `getSpec` is called on each draw. Only `times`, the series' values and `yMax` may change between calls. */
export function buildPlotOptions(getSpec: () => ChartSpec): Omit<uPlot.Options, "width"> {
  const plot = getSpec();
  const { kind, series, height, formatTime, formatValue } = plot;
  const axis = { stroke: createColorGetter("muted"), font: FONT, ticks: { show: false } };
  const dayAxis: uPlot.Axis = {
    splits: ({ width }) => {
      const { times } = getSpec();
      return times.filter((_, index) => index % Math.ceil((80 * times.length) / width) === 0);
    },
    values: (_, times) => times.map(formatTime),
  };
  const timeAxis: uPlot.Axis = {
    space: 90,
    values: [
      [DAY_MS, "{MMM} {D}"],
      [3_600_000, "{MMM} {D} {HH}:{mm}"],
      [60_000, "{HH}:{mm}"],
      [1, "{HH}:{mm}:{ss}"],
    ],
  };
  const getTimeRange = (first: number, last: number): uPlot.Range.MinMax =>
    kind === "bars" ? [first - DAY_MS / 2, last + DAY_MS / 2] : [first, Math.max(last, first + MIN_TIME_SPAN_MS)];
  return {
    height,
    ms: 1,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { range: () => getTimeRange(getSpec().times[0] ?? 0, getSpec().times.at(-1) ?? 0) },
      y: { range: (_plot, _min, max) => [0, getSpec().yMax ?? (1.1 * max || 1)] },
    },
    axes: [
      { ...axis, size: 28, grid: { show: false }, ...(kind === "bars" ? dayAxis : timeAxis) },
      {
        ...axis,
        space: 30,
        grid: { stroke: createColorGetter("border"), width: 1 },
        values: (_, values) => values.map(formatValue),
        size: (_, labels) => Math.max(48, 16 + 7 * Math.max(...(labels ?? []).map(({ length }) => length))),
      },
    ],
    series: [{}, ...buildLayers(plot).map(([layer]) => layer)],
    bands: series
      .filter(({ bounds }) => bounds)
      .map(({ color }, index) => ({
        series: [2 * index + 1, 2 * index + 2],
        fill: createColorGetter(`series-${color}`, FILL_ALPHA),
      })),
  };
}
