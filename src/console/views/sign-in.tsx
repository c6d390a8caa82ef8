import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { AdminClient } from "../admin-client.ts";
import { Field, useSubmission } from "../components/form.tsx";
import { Brand, ErrorAlert } from "../components/page.tsx";

const HEADER_VALUE_PATTERN = /^[ -~\xa0-\xff]+$/;

export function SignIn({ signIn, signOutReason }: { signIn(key: string): void; signOutReason?: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = "Sign in · Sluice";
    input.current?.focus();
  }, []);
  const { isSubmitting, error, onSubmit } = useSubmission(async (fields) => {
    const key = fields.key?.trim() ?? "";
    if (!HEADER_VALUE_PATTERN.test(key))
      throw new Error(
        "The admin key is blank or contains a character that is invalid in an HTTP header. Copy it again.",
      );
    await new AdminClient(key).fetchJson("/tenants?limit=1");
    signIn(key);
  });
  const hint = (
    <>
      The gateway's <code>SLUICE_ADMIN_KEY</code>. It is stored in this tab until you close the tab or sign out.
    </>
  );
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={onSubmit}>
        <Brand />
        <h1>Sign in to the console</h1>
        <Field label="Admin key" hint={hint}>
          {(inputProps) => <input {...inputProps} ref={input} name="key" type="password" autocomplete="off" required />}
        </Field>
        <ErrorAlert message={error ?? signOutReason} />
        <button type="submit" class="primary" aria-busy={isSubmitting}>
          Sign in
        </button>
      </form>
    </main>
  );
}
