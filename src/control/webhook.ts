// Delivers events to the config's webhook, as specified by https://www.standardwebhooks.com.
import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import type { ConfigIssue } from "../config/check.ts";
import type { Catalog } from "../config/schema.ts";
import { generateId } from "../core/ids.ts";
import { getCatalog } from "./catalog.ts";
import type { Database, Transaction } from "./database.ts";

const TIMEOUT_MS = 15_000;
const INITIAL_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 10 * 60_000;
/** Without a maximum age, an event that the receiver always rejects would block all later events. */
const MAX_EVENT_AGE_MS = 24 * 3_600_000;
const MIN_KEY_BYTES = 24;
const SECRET_PATTERN = /^(?:whsec_)?((?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)$/;

type Webhook = NonNullable<Catalog["webhook"]>;
type WebhookDelivery = { serial: number; id: string; at: string; body: string; attempts: number; dueAt: number };

function parseSigningKey(secret: unknown): Buffer | undefined {
  const key = Buffer.from((typeof secret === "string" && SECRET_PATTERN.exec(secret.trim())?.[1]) || "", "base64");
  return key.length >= MIN_KEY_BYTES ? key : undefined;
}

function describeInvalidSecret(name: string): string {
  return `${name} must be whsec_ and at least ${MIN_KEY_BYTES} bytes in base64, as from: echo whsec_$(openssl rand -base64 32)`;
}

export function* findWebhookIssues({ env }: Database, { webhook }: Catalog): Iterable<ConfigIssue> {
  if (webhook && env[webhook.secretEnv] && !parseSigningKey(env[webhook.secretEnv]))
    yield { path: ["webhook", "secretEnv"], message: describeInvalidSecret(webhook.secretEnv) };
}

export function queueWebhookEvent(tx: Transaction, type: string, data: object): void {
  if (!getCatalog(tx).webhook) return;
  const body = JSON.stringify({ type, timestamp: tx.now, data });
  tx.sql.exec("INSERT INTO notices (id, at, body) VALUES (?, ?, ?)", generateId("msg_"), tx.now, body);
}

function getOldestDelivery({ sql }: Database): WebhookDelivery | undefined {
  return sql.exec<WebhookDelivery>("SELECT * FROM notices ORDER BY serial LIMIT 1").toArray()[0];
}

export function getNextWebhookTime(db: Database): number {
  return getOldestDelivery(db)?.dueAt ?? Infinity;
}

/** Sends the due events in order. An event that awaits a retry blocks all later events. */
export async function deliverWebhookEvents(db: Database): Promise<void> {
  for (
    let delivery = getOldestDelivery(db);
    delivery && delivery.dueAt <= Date.now();
    delivery = getOldestDelivery(db)
  ) {
    const { id, at, attempts } = delivery;
    const scheduleRetry = (delayMs: number): unknown =>
      db.sql.exec("UPDATE notices SET attempts = ?, dueAt = ? WHERE id = ?", attempts + 1, Date.now() + delayMs, id);
    // Acts as a lease: concurrent callers skip the event, and it is retried if this object crashes during the request.
    scheduleRetry(TIMEOUT_MS + INITIAL_RETRY_DELAY_MS);
    const { webhook } = getCatalog(db);
    const cause = webhook && (await postEvent(db, webhook, delivery).catch(String));
    const willRetry = cause !== undefined && Date.now() - Date.parse(at) < MAX_EVENT_AGE_MS;
    if (cause) console.warn(JSON.stringify({ event: "webhook-fault", id, cause, willRetry }));
    if (willRetry) scheduleRetry(Math.min(INITIAL_RETRY_DELAY_MS * 2 ** attempts, MAX_RETRY_DELAY_MS));
    else db.sql.exec("DELETE FROM notices WHERE id = ?", id);
  }
}

/** Returns the cause of a failure, or undefined on success. */
async function postEvent(
  { env }: Database,
  { url, secretEnv }: Webhook,
  { id, body }: WebhookDelivery,
): Promise<string | undefined> {
  const key = parseSigningKey(env[secretEnv]);
  if (!key) return describeInvalidSecret(secretEnv);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${signature}`,
    },
    body,
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body?.cancel();
  return response.ok ? undefined : `HTTP ${response.status}`;
}
