// Layout components shared by all views.
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { AsyncData } from "../async-data.ts";

export type BadgeVariant = "success" | "warning" | "error" | "active" | "neutral";

interface TitledProps {
  title: string;
  children?: ComponentChildren;
}

export function Brand(): VNode {
  return (
    <span class="brand">
      <img src="/console/icon.svg" alt="" width={24} height={24} />
      Sluice
    </span>
  );
}

/** Receives focus on mount, so that screen readers announce the navigation. `children` are the view's controls. */
export function PageHeader({ title, description, children }: TitledProps & { description?: ComponentChildren }): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    document.title = `${title} · Sluice`;
    window.scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, [title]);
  return (
    <div class="heading">
      <div>
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        <p class="muted">{description}</p>
      </div>
      <div class="controls">{children}</div>
    </div>
  );
}

export function Card({ title, aside, children }: TitledProps & { aside?: ComponentChildren }): VNode {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Badge({ variant, children }: { variant: BadgeVariant; children: string }): VNode {
  return <span class={`badge ${variant}`}>{children}</span>;
}

export function DescriptionList({
  entries,
  large,
}: {
  entries: Record<string, ComponentChildren>;
  large?: boolean;
}): VNode {
  return (
    <dl class={large ? "stats" : "description-list"}>
      {Object.entries(entries).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function EmptyState({ title, children }: TitledProps): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p class="muted">{children}</p>
    </div>
  );
}

export function ErrorAlert({ message, children }: { message?: string; children?: ComponentChildren }): VNode | null {
  if (!message) return null;
  return (
    <div class="error-alert" role="alert">
      <p>{message}</p>
      {children}
    </div>
  );
}

interface AsyncContentProps<Value> {
  data: AsyncData<Value>;
  progress?: string;
  children(value: Value): ComponentChildren;
}

export function AsyncContent<Value>({ data, progress = "Loading…", children }: AsyncContentProps<Value>): VNode {
  const { value, error, reload } = data;
  return (
    <>
      <ErrorAlert message={error && value !== undefined ? `${error} The data below may be stale.` : error}>
        <button type="button" onClick={reload}>
          Try again
        </button>
      </ErrorAlert>
      {value !== undefined && children(value)}
      {value === undefined && !error && (
        <p class="loading muted" role="status">
          {progress}
        </p>
      )}
    </>
  );
}
