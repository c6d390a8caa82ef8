import type { Attempt } from "./request-record.ts";

/** W3C Trace Context. A version after 00 may append fields, and is passed on as 00 without them. */
const TRACEPARENT = /^(?!ff|00.{54})[\da-f]{2}(-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(?:-|$)/;

export function parseTraceparent(value: string | null): string | undefined {
  const fields = value && TRACEPARENT.exec(value)?.[1];
  return fields ? `00${fields}` : undefined;
}

/** The `server-timing` header. Clients read it, so it names no cluster. */
export function formatServerTiming(startedAt: number, attempt: Attempt | undefined): string {
  const { admittedAt, firstTokenAt } = attempt ?? {};
  const total = `total;dur=${Date.now() - startedAt}`;
  if (admittedAt === undefined) return total;
  const admit = `admit;dur=${admittedAt - startedAt}`;
  if (firstTokenAt === undefined) return `${admit}, ${total}`;
  return `${admit}, first-token;dur=${firstTokenAt - admittedAt}, ${total}`;
}
