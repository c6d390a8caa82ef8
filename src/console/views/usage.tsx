import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { UsagePage, UsageRow } from "../../control/contract/responses.ts";
import { pluralize } from "../../core/format.ts";
import type { UsageCounts } from "../../tenants/usage-counts.ts";
import { type Query, useApi } from "../admin-client.ts";
import { useAsyncData } from "../async-data.ts";
import { Chart } from "../components/chart.tsx";
import { Select } from "../components/form.tsx";
import { AsyncContent, Card, DescriptionList, EmptyState, PageHeader } from "../components/page.tsx";
import { type Column, Table } from "../components/table.tsx";
import { formatCompact, formatInteger, formatPercent, formatUsd, formatUtcDay } from "../format.ts";
import { buildHref, navigateTo } from "../router.ts";
import {
  getCostUsd,
  getDailyUsage,
  getLastDays,
  getMonthToDate,
  getPreviousMonth,
  getTotalTokens,
  groupUsage,
  listDayStarts,
  type Period,
  sumUsage,
  type UsageDimension,
  type UsageGroup,
} from "../usage-totals.ts";

interface PeriodPreset {
  name: string;
  title: string;
  getPeriod(now: number): Period;
}

const PERIODS: [PeriodPreset, ...PeriodPreset[]] = [
  { name: "month", title: "This month", getPeriod: getMonthToDate },
  { name: "last-month", title: "Last month", getPeriod: getPreviousMonth },
  ...[7, 30, 90].map((days) => ({
    name: `${days}-days`,
    title: `Last ${days} days`,
    getPeriod: (now: number) => getLastDays(days, now),
  })),
];
const DIMENSION_OPTIONS: [UsageDimension, string][] = [
  ["model", "Model"],
  ["tenant", "Tenant"],
];
const MAX_GROUPS = { chart: 6, table: 100 };
const CHARTS = [
  { title: "Cost by day", getValue: getCostUsd, format: formatUsd },
  { title: "Tokens by day", getValue: getTotalTokens, format: formatCompact },
];

export function Usage({ query }: { query: Query }): VNode {
  const { tenant } = query;
  const preset = PERIODS.find(({ name }) => name === query.period) ?? PERIODS[0];
  const period = preset.getPeriod(Date.now());
  const dimension: UsageDimension = query.by === "tenant" ? "tenant" : "model";
  const usageQuery = { ...period, tenant, groupBy: `day,${dimension}` };

  const api = useApi();
  const [pagesRead, setPagesRead] = useState(0);
  const data = useAsyncData(JSON.stringify(usageQuery), async (signal) => {
    // Each page covers only some tenants, so totals are shown only after the last page has loaded.
    const pages: UsageRow[][] = [];
    setPagesRead(0);
    for await (const { rows } of api.fetchPages<UsagePage>("/usage", usageQuery, signal))
      setPagesRead(pages.push(rows));
    return pages.flat();
  });

  const description = (
    <>
      {formatUtcDay(period.from)} to {formatUtcDay(period.to)}, in UTC, for {tenant ?? "all tenants"}.{" "}
      {tenant && <a href={buildHref("usage", { ...query, tenant: undefined })}>Show all tenants</a>}
    </>
  );
  return (
    <>
      <PageHeader title="Usage" description={description}>
        <Select
          label="Period"
          options={PERIODS.map(({ name, title }) => [name, title])}
          value={preset.name}
          onValueChange={(name) => navigateTo("usage", { ...query, period: name })}
        />
        <Select
          label="Group by"
          options={DIMENSION_OPTIONS}
          value={dimension}
          onValueChange={(by) => navigateTo("usage", { ...query, by })}
        />
      </PageHeader>
      <AsyncContent
        data={data}
        progress={pagesRead > 0 ? `Read ${pluralize(pagesRead, "page")} of tenants…` : undefined}
      >
        {(rows) =>
          rows.length > 0 ? (
            <Report rows={rows} period={period} dimension={dimension} />
          ) : (
            <EmptyState title="No usage in this period">
              A request is counted here once a cluster has served it.
            </EmptyState>
          )
        }
      </AsyncContent>
    </>
  );
}

function Report({ rows, period, dimension }: { rows: UsageRow[]; period: Period; dimension: UsageDimension }): VNode {
  const days = listDayStarts(period);
  const daily = groupUsage(rows, dimension, MAX_GROUPS.chart).map((group) => ({
    ...group,
    dailyUsage: getDailyUsage(group, days),
  }));
  return (
    <>
      <Totals {...sumUsage(rows)} />
      <div class="two-columns">
        {CHARTS.map(({ title, getValue, format }) => (
          <Card key={title} title={title}>
            <Chart
              label={title}
              kind="bars"
              height={220}
              times={days}
              series={daily.map(({ name, dailyUsage }, index) => ({
                label: name,
                color: index,
                values: dailyUsage.map(getValue),
              }))}
              formatTime={formatUtcDay}
              formatValue={format}
            />
          </Card>
        ))}
      </div>
      <Card title={`By ${dimension}`}>
        <Table
          label={`Usage by ${dimension}`}
          rows={groupUsage(rows, dimension, MAX_GROUPS.table)}
          getRowKey={({ name }) => name}
          columns={[
            { title: "Name", renderCell: ({ name }) => name },
            buildCountColumn("Requests", "requests"),
            buildCountColumn("Input tokens", "promptTokens"),
            buildCountColumn("Cached", "cachedTokens"),
            buildCountColumn("Output tokens", "completionTokens"),
            buildCountColumn("Reasoning", "reasoningTokens"),
            { title: "Cost", kind: "number", renderCell: ({ total }) => formatUsd(getCostUsd(total)) },
          ]}
        />
      </Card>
    </>
  );
}

function buildCountColumn(title: string, field: keyof UsageCounts): Column<UsageGroup> {
  return { title, kind: "number", renderCell: ({ total }) => formatInteger(total[field]) };
}

function Totals(total: UsageCounts): VNode {
  const { requests, estimatedRequests, promptTokens, cachedTokens, completionTokens, reasoningTokens } = total;
  const renderStat = (value: string, note: string): VNode => (
    <>
      {value} <small>{note}</small>
    </>
  );
  const entries = {
    Cost: renderStat(formatUsd(getCostUsd(total)), "at the config's prices"),
    Requests: renderStat(
      formatInteger(requests),
      estimatedRequests ? `${formatInteger(estimatedRequests)} with estimated tokens` : "",
    ),
    "Input tokens": renderStat(
      formatCompact(promptTokens),
      `${formatPercent(cachedTokens / promptTokens || 0)} cached`,
    ),
    "Output tokens": renderStat(
      formatCompact(completionTokens),
      `${formatPercent(reasoningTokens / completionTokens || 0)} reasoning`,
    ),
  };
  return <DescriptionList entries={entries} large />;
}
