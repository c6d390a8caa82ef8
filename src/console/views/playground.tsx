import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ConfigPage } from "../../control/contract/responses.ts";
import { useApi } from "../admin-client.ts";
import { useFetch } from "../async-data.ts";
import { Field, type FormValues, Input, Select, useSubmission } from "../components/form.tsx";
import { AsyncContent, EmptyState, ErrorAlert, PageHeader } from "../components/page.tsx";
import { applyEvent, buildRequestBody, INITIAL_RUN_STATE, type RunEvent, type RunState } from "../playground-state.ts";
import { PlaygroundResult } from "./playground-result.tsx";

type Models = ConfigPage["catalog"]["models"];

const THINKING_OPTIONS: [string, string][] = [
  ["", "Default"],
  ["enabled", "On"],
  ["disabled", "Off"],
];
const EXAMPLE_TOOLS = `[{"type": "function", "function": {
  "name": "get_weather",
  "parameters": {
    "type": "object",
    "properties": {
      "city": {"type": "string"}
    },
    "required": ["city"]
  }
}}]`;

export function Playground(): VNode {
  const config = useFetch<ConfigPage>("/config?limit=1");
  return (
    <>
      <PageHeader
        title="Playground"
        description="Requests run on your clusters. They are not billed to a tenant or sampled by a rollout."
      />
      <AsyncContent data={config}>
        {({ catalog: { models } }) =>
          Object.keys(models).length > 0 ? (
            <RequestEditor models={models} />
          ) : (
            <EmptyState title="No models yet">
              Add one to the config, and run <code>sluice apply</code>.
            </EmptyState>
          )
        }
      </AsyncContent>
    </>
  );
}

function useRun(): { runState?: RunState; runRequest(fields: FormValues): Promise<void>; stop(): void } {
  const api = useApi();
  const [runState, setRunState] = useState<RunState>();
  const controllerRef = useRef<AbortController | null>(null);
  useEffect(() => () => controllerRef.current?.abort(), []);

  async function runRequest(fields: FormValues): Promise<void> {
    const body = buildRequestBody(fields);
    controllerRef.current = new AbortController();
    const { signal } = controllerRef.current;
    let currentState = INITIAL_RUN_STATE;
    const handleEvent = (event: RunEvent): void => {
      currentState = applyEvent(currentState, event);
      setRunState(currentState);
    };
    setRunState(currentState);
    try {
      await api.streamEvents("/playground", body, signal, handleEvent);
      if (currentState.status === "streaming") throw new Error("The stream closed before the response was complete.");
    } catch (error) {
      if (signal.aborted) setRunState({ ...currentState, status: "stopped" });
      else handleEvent({ type: "error", message: (error as Error).message });
    }
  }
  return { runState, runRequest, stop: () => controllerRef.current?.abort() };
}

function submitOnCtrlEnter({ key, ctrlKey, metaKey, currentTarget }: KeyboardEvent): void {
  if (key === "Enter" && (ctrlKey || metaKey)) (currentTarget as HTMLFormElement).requestSubmit();
}

function RequestEditor({ models }: { models: Models }): VNode {
  const names = Object.keys(models);
  const [model, setModel] = useState(names[0] ?? "");
  const [tools, setTools] = useState("");
  const { runState, runRequest, stop } = useRun();
  const { isSubmitting, error, onSubmit } = useSubmission(runRequest);
  const versions = Object.keys(models[model]?.versions ?? {}).map((name): [string, string] => [name, name]);
  return (
    <div class="playground">
      <form class="card" aria-label="Request" onSubmit={onSubmit} onKeyDown={submitOnCtrlEnter}>
        <div class="fields">
          <Select label="Model" name="model" options={names.map((name) => [name, name])} onValueChange={setModel} />
          <Select key={model} label="Version" name="version" options={[["", "As routed"], ...versions]} />
          <Input label="Tenant" name="tenant" placeholder="None" />
          <Select label="Thinking" name="thinking" options={THINKING_OPTIONS} />
        </div>
        <Field label="System prompt">
          {(inputProps) => <textarea {...inputProps} name="system" rows={2} placeholder="Optional" />}
        </Field>
        <Field label="Message" hint="Ctrl+Enter or ⌘+Enter runs it.">
          {(inputProps) => <textarea {...inputProps} name="message" rows={4} required />}
        </Field>
        <Field label="Tools" hint="JSON, as in a chat completion.">
          {(inputProps) => (
            <textarea
              {...inputProps}
              name="tools"
              class="code"
              rows={tools ? 6 : 2}
              placeholder="Optional"
              spellcheck={false}
              value={tools}
              onInput={(event) => setTools(event.currentTarget.value)}
            />
          )}
        </Field>
        <ErrorAlert message={error} />
        <div class="controls">
          <button type="submit" class="primary" aria-busy={isSubmitting}>
            Run
          </button>
          {isSubmitting && (
            <button type="button" onClick={stop}>
              Stop
            </button>
          )}
          {!tools && (
            <button type="button" class="quiet" onClick={() => setTools(EXAMPLE_TOOLS)}>
              Add an example tool
            </button>
          )}
        </div>
      </form>
      {runState ? (
        <PlaygroundResult {...runState} />
      ) : (
        <EmptyState title="Nothing run yet">
          The response will stream here, beside the raw prompt and raw model output.
        </EmptyState>
      )}
    </div>
  );
}
