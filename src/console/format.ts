const LOCALE = "en-US";

function createNumberFormatter(options: Intl.NumberFormatOptions): (value: number) => string {
  return new Intl.NumberFormat(LOCALE, options).format;
}

function createTimeFormatter(options: Intl.DateTimeFormatOptions): (time: number | string) => string {
  const format = new Intl.DateTimeFormat(LOCALE, { hourCycle: "h23", ...options });
  return (time) => format.format(new Date(time));
}

export const formatInteger = createNumberFormatter({ maximumFractionDigits: 0 });
export const formatCompact = createNumberFormatter({ notation: "compact", maximumSignificantDigits: 3 });
export const formatPercent = createNumberFormatter({ style: "percent", maximumFractionDigits: 2 });

const formatCents = createNumberFormatter({ style: "currency", currency: "USD" });
const formatSubCent = createNumberFormatter({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

/** A cost below one cent gets two significant digits, so that it does not round to $0.00. */
export function formatUsd(usd: number): string {
  return usd > 0 && usd < 0.01 ? formatSubCent(usd) : formatCents(usd);
}

export const formatUtcDay = createTimeFormatter({ month: "short", day: "numeric", timeZone: "UTC" });
export const formatDateTime = createTimeFormatter({ dateStyle: "medium", timeStyle: "short" });
export const formatTimestamp = createTimeFormatter({
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
});
