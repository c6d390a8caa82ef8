// The result of a playground run: the parsed response beside the raw prompt and raw model output.
import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Badge, type BadgeVariant, Card, DescriptionList, ErrorAlert } from "../components/page.tsx";
import { formatInteger } from "../format.ts";
import type { RunState } from "../playground-state.ts";

const STATUS_VARIANTS: Record<RunState["status"], BadgeVariant> = {
  streaming: "active",
  done: "success",
  stopped: "neutral",
  failed: "error",
};
/** A text panel auto-scrolls while its scroll position is within this distance of the bottom. */
const AUTO_SCROLL_THRESHOLD_PX = 24;

export function PlaygroundResult(runState: RunState): VNode {
  const { status, explanation, raw, reasoning, content, calls, doneEvent, error } = runState;
  const statusBadge = (
    <span role="status">
      <Badge variant={STATUS_VARIANTS[status]}>{status}</Badge>
    </span>
  );
  return (
    <div class="two-columns">
      <Card title="Response" aside={statusBadge}>
        <TextPanel title="Reasoning" className="prose muted" text={reasoning} />
        <TextPanel title="Answer" className="prose" text={content} />
        {calls.map((call, index) => (
          <TextPanel key={index} title={`Call to ${call.name}`} text={call.arguments || " "} />
        ))}
        {doneEvent && doneEvent.flaws.length > 0 && (
          <p class="warning-alert">Output errors: {doneEvent.flaws.join(", ")}</p>
        )}
        <ErrorAlert message={error} />
        <RunDetails {...runState} />
      </Card>
      <Card title="Raw model text">
        <TextPanel title="Raw prompt" text={explanation?.prompt} />
        <TextPanel title="Raw output" text={raw} />
        {!explanation && <p class="muted">No prompt yet.</p>}
        {explanation?.grammar && (
          <details>
            <summary>Show the grammar</summary>
            <pre>{JSON.stringify(explanation.grammar, null, 1)}</pre>
          </details>
        )}
      </Card>
    </div>
  );
}

function TextPanel({ title, text, className }: { title: string; text?: string; className?: string }): VNode | null {
  const id = useId();
  const preRef = useRef<HTMLPreElement>(null);
  const element = preRef.current;
  const isAtEnd =
    element !== null && element.scrollHeight - element.scrollTop - element.clientHeight < AUTO_SCROLL_THRESHOLD_PX;
  useLayoutEffect(() => {
    if (isAtEnd) preRef.current?.scrollTo(0, preRef.current.scrollHeight);
  });
  if (!text) return null;
  return (
    <section class="text-panel" aria-labelledby={id}>
      <h3 id={id}>{title}</h3>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a scrollable region must be focusable by keyboard */}
      <pre ref={preRef} class={className} tabIndex={0}>
        {text}
      </pre>
    </section>
  );
}

function RunDetails({ explanation, finishReason, doneEvent }: RunState): VNode | null {
  if (!explanation) return null;
  const { version, family, thinking, effort } = explanation;
  const usage = doneEvent?.usage;
  const estimatePrefix = usage?.estimated ? "about " : "";
  const entries = {
    Version: `${version} (${family})`,
    Thinking: thinking ? (effort ?? "on") : "off",
    Cluster: doneEvent?.cluster ?? "–",
    "Finish reason": finishReason ?? "–",
    "Input tokens": usage
      ? `${estimatePrefix}${formatInteger(usage.promptTokens)} (${formatInteger(usage.cachedTokens)} cached)`
      : "–",
    "Output tokens": usage
      ? `${estimatePrefix}${formatInteger(usage.completionTokens)} (${formatInteger(usage.reasoningTokens)} reasoning)`
      : "–",
  };
  return <DescriptionList entries={entries} />;
}
