import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Page } from "../../control/contract/pages.ts";
import type { KeyView, MintedKey } from "../../control/contract/responses.ts";
import { encodePath, useApi } from "../admin-client.ts";
import { useAsyncData } from "../async-data.ts";
import { ConfirmButton, Dialog } from "../components/dialog.tsx";
import { Field, type FormValues, Input, Select } from "../components/form.tsx";
import { AsyncContent, Badge, Card, EmptyState } from "../components/page.tsx";
import { Table } from "../components/table.tsx";
import { formatDateTime } from "../format.ts";

const DAY_MS = 86_400_000;
const EXPIRY_OPTIONS: [string, string][] = [
  ["", "Never"],
  ...[7, 30, 90, 365].map((days): [string, string] => [`${days}`, `In ${days} days`]),
];

export function Keys({ tenant }: { tenant: string }): VNode {
  const api = useApi();
  const route = encodePath`/tenants/${tenant}/keys`;
  const [secret, setSecret] = useState<string>();
  const data = useAsyncData(route, async (signal) => {
    const pages = await Array.fromAsync(api.fetchPages<Page<KeyView>>(route, { limit: "500" }, signal));
    return pages.flatMap(({ items }) => items).sort((left, right) => right.createdAt.localeCompare(left.createdAt));
  });

  function createKey({ name, days }: FormValues): Promise<MintedKey> {
    const expiresAt = days ? new Date(Date.now() + Number(days) * DAY_MS).toISOString() : undefined;
    const body = { name: name?.trim() || undefined, expiresAt };
    return api.sendMutation("POST", route, "The key was created.", body);
  }

  function showSecret({ key }: MintedKey): void {
    setSecret(key);
    data.reload();
  }

  function renderRevokeButton({ id, name, revokedAt }: KeyView): VNode | null {
    if (revokedAt) return null;
    const revokeKey = (): Promise<void> =>
      api.sendMutation("DELETE", route + encodePath`/${id}`, `${name ?? id} is revoked.`).then(data.reload);
    return (
      <ConfirmButton verb="Revoke" subject={name ?? id} variant="danger" run={revokeKey}>
        <p>
          <code>{id}</code> will stop working. This cannot be undone.
        </p>
      </ConfirmButton>
    );
  }

  const createButton = (
    <ConfirmButton
      verb="Create"
      subject="a key"
      label="New API key"
      variant="primary"
      run={createKey}
      onSuccess={showSecret}
    >
      <Input
        label="Name"
        name="name"
        placeholder="Optional"
        hint="Distinguishes this key from the tenant's other keys."
      />
      <Select label="Expires" name="days" options={EXPIRY_OPTIONS} />
    </ConfirmButton>
  );
  return (
    <Card title="Keys" aside={createButton}>
      <AsyncContent data={data}>
        {(keys) =>
          keys.length > 0 ? (
            <Table
              label="Keys"
              rows={keys}
              getRowKey={({ id }) => id}
              columns={[
                { title: "Key", renderCell: renderName },
                { title: "Status", renderCell: renderStatus },
                { title: "Created", renderCell: ({ createdAt }) => formatDateTime(createdAt) },
                { title: "Expires", renderCell: ({ expiresAt }) => (expiresAt ? formatDateTime(expiresAt) : "Never") },
                { title: "Actions", kind: "actions", renderCell: renderRevokeButton },
              ]}
            />
          ) : (
            <EmptyState title="No keys yet">The tenant needs a key to call the API.</EmptyState>
          )
        }
      </AsyncContent>
      {secret && <SecretDialog secret={secret} onClose={() => setSecret(undefined)} />}
    </Card>
  );
}

function renderName({ id, name, source }: KeyView): VNode {
  return (
    <>
      {name ?? (source === "file" ? "From the config file" : "Unnamed")}
      <small>{id}</small>
    </>
  );
}

function renderStatus({ revokedAt, expiresAt }: KeyView): VNode {
  if (revokedAt) return <Badge variant="error">revoked</Badge>;
  if (expiresAt && Date.parse(expiresAt) <= Date.now()) return <Badge variant="warning">expired</Badge>;
  return <Badge variant="success">active</Badge>;
}

function SecretDialog({ secret, onClose }: { secret: string; onClose(): void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [copyStatus, setCopyStatus] = useState<string>();
  async function copySecret(): Promise<void> {
    try {
      await navigator.clipboard.writeText(secret);
      setCopyStatus("Copied.");
    } catch {
      // The Clipboard API is unavailable over plain HTTP.
      input.current?.focus();
      setCopyStatus("Clipboard access failed. Copy the selected key manually.");
    }
  }
  return (
    <Dialog title="Copy the key now" disableEscape onClose={onClose}>
      {(close) => (
        <div class="stack">
          <Field label="API key" hint="The key is shown only once: the gateway stores only its hash.">
            {(inputProps) => (
              <input
                {...inputProps}
                ref={input}
                class="code"
                value={secret}
                readOnly
                onFocus={() => input.current?.select()}
              />
            )}
          </Field>
          <footer class="controls">
            <span role="status">{copyStatus}</span>
            <button type="button" class="primary" onClick={copySecret}>
              Copy
            </button>
            <button type="button" onClick={close}>
              Done
            </button>
          </footer>
        </div>
      )}
    </Dialog>
  );
}
