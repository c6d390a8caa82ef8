import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type FormValues, useSubmission } from "./form.tsx";
import { ErrorAlert } from "./page.tsx";

interface DialogProps {
  title: string;
  /** If true, the Escape key does not close the dialog. */
  disableEscape?: boolean;
  onClose(): void;
  children(close: () => void): ComponentChildren;
}

/** A native modal `<dialog>`, which traps focus and restores it on close. */
export function Dialog({ title, disableEscape, onClose, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={onClose}
      onCancel={(event) => disableEscape && event.preventDefault()}
    >
      <h2 id={id}>{title}</h2>
      {children(() => dialog.current?.close())}
    </dialog>
  );
}

interface ConfirmButtonProps<Result> {
  verb: string;
  /** The target of the action, used in the dialog title and in the button's accessible name. */
  subject: string;
  label?: string;
  variant?: "primary" | "danger";
  run(fields: FormValues): Promise<Result>;
  /** Called after the dialog has closed and restored focus. */
  onSuccess?(result: Result): void;
  /** The dialog body: a description of the effect, and any form fields. */
  children: ComponentChildren;
}

/** A button that opens a confirmation dialog before it calls `run`. */
export function ConfirmButton<Result>(props: ConfirmButtonProps<Result>): VNode {
  // The props are captured on click, so that a refresh cannot turn an open Pause dialog into Resume.
  const [capturedProps, setCapturedProps] = useState<ConfirmButtonProps<Result>>();
  const { verb, subject, label, variant } = props;
  return (
    <>
      <button
        type="button"
        class={variant}
        aria-label={label ?? `${verb} ${subject}`}
        onClick={() => setCapturedProps(props)}
      >
        {label ?? verb}
      </button>
      {capturedProps && <ConfirmDialog {...capturedProps} onClose={() => setCapturedProps(undefined)} />}
    </>
  );
}

function ConfirmDialog<Result>(props: ConfirmButtonProps<Result> & { onClose(): void }): VNode {
  const { verb, subject, variant, run, onSuccess, children, onClose } = props;
  const form = useRef<HTMLFormElement>(null);
  const { isSubmitting, error, onSubmit } = useSubmission(async (fields) => {
    const result = await run(fields);
    form.current?.closest("dialog")?.close();
    onSuccess?.(result);
  });
  return (
    <Dialog title={`${verb} ${subject}`} disableEscape={isSubmitting} onClose={onClose}>
      {(close) => (
        <form ref={form} class="stack" onSubmit={onSubmit}>
          {children}
          <ErrorAlert message={error} />
          <footer class="controls">
            <button type="button" disabled={isSubmitting} onClick={close}>
              Cancel
            </button>
            <button type="submit" class={variant === "danger" ? "primary danger" : "primary"} aria-busy={isSubmitting}>
              {verb}
            </button>
          </footer>
        </form>
      )}
    </Dialog>
  );
}
