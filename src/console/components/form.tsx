import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";

/** A form's values, by name. */
export type FormValues = Record<string, string | undefined>;

interface Submission {
  isSubmitting: boolean;
  error?: string;
  onSubmit(event: Event): Promise<void>;
}

/** Passes a form's values to `run`, one submission at a time, and exposes a thrown error's message as `error`. */
export function useSubmission(run: (fields: FormValues) => unknown): Submission {
  const [state, setState] = useState<Omit<Submission, "onSubmit">>({ isSubmitting: false });
  async function onSubmit(event: Event): Promise<void> {
    event.preventDefault();
    if (state.isSubmitting) return;
    const fields = Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as FormValues;
    setState({ isSubmitting: true });
    try {
      await run(fields);
      setState({ isSubmitting: false });
    } catch (error) {
      setState({ isSubmitting: false, error: (error as Error).message });
    }
  }
  return { ...state, onSubmit };
}

interface FieldProps {
  label: string;
  hint?: ComponentChildren;
  children(inputProps: { id: string; "aria-describedby"?: string }): VNode;
}

export function Field({ label, hint, children }: FieldProps): VNode {
  const [id, hintId] = [useId(), useId()];
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? hintId : undefined })}
      {hint && <small id={hintId}>{hint}</small>}
    </div>
  );
}

interface InputProps extends Omit<FieldProps, "children"> {
  name: string;
  placeholder?: string;
  defaultValue?: string;
  required?: boolean;
}

/** A text input for identifiers and numbers, with autocompletion, capitalization and spell checking off. */
export function Input({ label, hint, ...input }: InputProps): VNode {
  return (
    <Field label={label} hint={hint}>
      {(inputProps) => <input {...inputProps} {...input} autocomplete="off" autocapitalize="off" spellcheck={false} />}
    </Field>
  );
}

interface SelectProps {
  label: string;
  /** Pairs of option value and label. */
  options: [string, string][];
  name?: string;
  value?: string;
  onValueChange?(value: string): void;
}

export function Select({ label, options, onValueChange, ...select }: SelectProps): VNode {
  return (
    <Field label={label}>
      {(inputProps) => (
        <select {...inputProps} {...select} onChange={(event) => onValueChange?.(event.currentTarget.value)}>
          {options.map(([value, title]) => (
            <option key={value} value={value}>
              {title}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
