/** Formats `count` with thousands separators. */
export function formatNumber(count: number): string {
  return count.toLocaleString("en-US");
}

export function pluralize(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}
