import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { buildPlotData, buildPlotOptions, type ChartSpec, type Series } from "./chart-options.ts";
import { type Column, Table } from "./table.tsx";

/** The legend shows the values under the cursor, or the last values. An expandable table lists all of them. */
export function Chart({ label, ...spec }: ChartSpec & { label: string }): VNode {
  const { times, series, formatTime, formatValue } = spec;
  const [cursorIndex, setCursorIndex] = useState<number>();
  const [isTableOpen, setTableOpen] = useState(false);
  const containerRef = usePlot(spec, setCursorIndex);
  const legendIndex = Math.min(cursorIndex ?? Infinity, times.length - 1);

  const formatTimeCell = (index: number): string => formatTime(times[index] ?? 0);
  function formatValueCell({ values, bounds }: Series, index: number): string {
    const [value, lower, upper] = [values, bounds?.lower, bounds?.upper].map((column) => {
      const point = column?.[index];
      return typeof point === "number" ? formatValue(point) : "–";
    });
    return bounds && values[index] !== null ? `${value} (${lower} to ${upper})` : `${value}`;
  }
  const columns = series.map(
    (entry): Column<number> => ({
      title: entry.label,
      kind: "number",
      renderCell: (index) => formatValueCell(entry, index),
    }),
  );

  return (
    <div class="chart">
      <div ref={containerRef} role="img" aria-label={`${label}. The following table lists the values.`} />
      <ul class="legend">
        <li class="muted">{formatTimeCell(legendIndex)}</li>
        {series.map((entry) => (
          <li key={entry.label} class={`series-${entry.color}`}>
            {entry.label} <b>{formatValueCell(entry, legendIndex)}</b>
          </li>
        ))}
      </ul>
      <details onToggle={(event) => setTableOpen(event.currentTarget.open)}>
        <summary>Show as a table</summary>
        {isTableOpen && (
          <Table
            label={label}
            rows={[...times.keys()]}
            getRowKey={(index) => index}
            columns={[{ title: "Time", renderCell: formatTimeCell }, ...columns]}
          />
        )}
      </details>
    </div>
  );
}

/** Mounts uPlot in the returned ref's element, and redraws it when the data, size or color scheme changes. */
function usePlot(spec: ChartSpec, onCursorMove: (index?: number) => void): { current: HTMLDivElement | null } {
  const containerRef = useRef<HTMLDivElement>(null);
  const chartRef = useRef<uPlot | null>(null);
  const specRef = useRef(spec);
  specRef.current = spec;

  // The uPlot instance is recreated when the set of series changes.
  useLayoutEffect(() => {
    const element = containerRef.current as HTMLDivElement;
    const hooks = { setCursor: [({ cursor }: uPlot) => onCursorMove(cursor.idx ?? undefined)] };
    const options = { ...buildPlotOptions(() => specRef.current), width: element.clientWidth, hooks };
    const chart = new uPlot(options, buildPlotData(spec), element);
    chartRef.current = chart;
    const resizeObserver = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: chart.height }),
    );
    resizeObserver.observe(element);
    const darkModeQuery = matchMedia("(prefers-color-scheme: dark)");
    darkModeQuery.onchange = () => chart.redraw();
    return () => {
      darkModeQuery.onchange = null;
      resizeObserver.disconnect();
      chart.destroy();
    };
  }, [spec.series.map(({ color }) => color).join()]);

  useLayoutEffect(() => chartRef.current?.setData(buildPlotData(spec)), [spec.times, spec.series]);
  return containerRef;
}
