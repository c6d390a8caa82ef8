import type { VNode } from "preact";
import type { RolloutDetails, RolloutView } from "../../control/contract/responses.ts";
import type { RolloutCommand } from "../../rollouts/state-machine.ts";
import { encodePath, type Query, useApi } from "../admin-client.ts";
import { useFetch } from "../async-data.ts";
import { ConfirmButton } from "../components/dialog.tsx";
import { AsyncContent, Badge, type BadgeVariant, EmptyState, PageHeader } from "../components/page.tsx";
import { formatDateTime } from "../format.ts";
import { buildHref } from "../router.ts";
import { RolloutMetrics } from "./rollout-metrics.tsx";

interface CommandButtonSpec {
  verb: string;
  pastTense: string;
  variant?: "primary" | "danger";
  isAvailable(rollout: RolloutView): boolean;
  describeEffect(rollout: RolloutView): string;
}

const REFRESH_MS = 2000;
const STATE_VARIANTS: Record<RolloutView["state"], BadgeVariant> = {
  running: "active",
  paused: "warning",
  promoted: "success",
  "rolled-back": "error",
};
const COMMAND_BUTTONS: Record<RolloutCommand, CommandButtonSpec> = {
  pause: {
    verb: "Pause",
    pastTense: "paused",
    isAvailable: ({ state }) => state === "running",
    describeEffect: ({ version }) =>
      `${version} will stay at its current traffic percentage. Canary analysis can still roll it back.`,
  },
  resume: {
    verb: "Resume",
    pastTense: "running again",
    isAvailable: ({ state }) => state === "paused",
    describeEffect: ({ version }) => `${version} will advance to the next step when canary analysis passes.`,
  },
  promote: {
    verb: "Promote",
    pastTense: "promoted",
    variant: "primary",
    isAvailable: ({ state, plan }) => plan.kind === "canary" && (state === "running" || state === "paused"),
    describeEffect: ({ model, version }) =>
      `${version} will serve ${model} for every tenant that is not pinned or moved to stable, regardless of canary analysis.`,
  },
  rollback: {
    verb: "Roll back",
    pastTense: "rolled back",
    variant: "danger",
    isAvailable: ({ state, isRetired }) => state !== "rolled-back" && !isRetired,
    describeEffect: ({ version, stable }) =>
      `The rollout of ${version} will end, and ${stable} will serve its traffic.`,
  },
};

export function Rollouts({ query }: { query: Query }): VNode {
  const list = useFetch<{ items: RolloutView[] }>("/rollouts", REFRESH_MS);
  return (
    <>
      <PageHeader
        title="Rollouts"
        description="Each model's latest canary or shadow, and the verdict of its analysis."
      />
      <AsyncContent data={list}>
        {({ items }) => {
          const model = query.model ?? items[0]?.model;
          if (model === undefined)
            return (
              <EmptyState title="No rollouts yet">
                Give a model a <code>canary</code> in the config, and run <code>sluice apply</code>.
              </EmptyState>
            );
          return (
            <>
              {items.length > 1 && <ModelPicker rollouts={items} selectedModel={model} />}
              <RolloutDetail key={model} model={model} onChange={list.reload} />
            </>
          );
        }}
      </AsyncContent>
    </>
  );
}

function renderState({ state }: RolloutView): VNode {
  return <Badge variant={STATE_VARIANTS[state]}>{state.replace("-", " ")}</Badge>;
}

function ModelPicker({ rollouts, selectedModel }: { rollouts: RolloutView[]; selectedModel: string }): VNode {
  return (
    <nav class="controls picker" aria-label="Models">
      {rollouts.map((rollout) => {
        const { model } = rollout;
        return (
          <a key={model} class="button" href={buildHref("rollouts", { model })} aria-current={model === selectedModel}>
            {model} {renderState(rollout)}
          </a>
        );
      })}
    </nav>
  );
}

function RolloutDetail({ model, onChange }: { model: string; onChange(): void }): VNode {
  const data = useFetch<RolloutDetails>(encodePath`/rollouts/${model}`, REFRESH_MS);
  function reload(): void {
    data.reload();
    onChange();
  }
  return (
    <AsyncContent data={data}>
      {(rollout) => (
        <>
          <section class="card rollout" aria-label="Status">
            <header>
              <div>
                <h2>
                  {model} {renderState(rollout)}
                </h2>
                <p class="muted">
                  {rollout.plan.kind === "canary" ? "Canary" : "Shadow"} <b>{rollout.version}</b> against stable{" "}
                  <b>{rollout.stable}</b>, since {formatDateTime(rollout.startedAt)}
                </p>
              </div>
              <CommandButtons rollout={rollout} reload={reload} />
            </header>
            <Steps {...rollout} />
            <Reasons {...rollout} />
          </section>
          <RolloutMetrics {...rollout} />
        </>
      )}
    </AsyncContent>
  );
}

function Steps({ plan, percent }: RolloutView): VNode {
  const percentages = plan.kind === "canary" ? [...plan.steps, 100] : [plan.percent];
  return (
    <ol class="steps" aria-label="Share of conversations at each step">
      {percentages.map((stepPercent) => (
        <li
          key={stepPercent}
          class={stepPercent <= percent ? "reached" : undefined}
          aria-current={stepPercent === percent && "step"}
        >
          {stepPercent}%{stepPercent === percent && (plan.kind === "canary" ? " now" : " mirrored")}
        </li>
      ))}
    </ol>
  );
}

function Reasons({ state, reason, ruling, excludedTenants }: RolloutDetails): VNode {
  return (
    <div class={`reason ${STATE_VARIANTS[state]}`}>
      <p>{reason}</p>
      {!reason.includes(ruling.reason) && <p class="muted">Analysis: {ruling.reason}</p>}
      {excludedTenants.map((exclusion) => (
        <p key={exclusion.tenant}>
          Tenant <a href={buildHref("tenants", { id: exclusion.tenant })}>{exclusion.tenant}</a> was moved to stable:{" "}
          {exclusion.reason}
        </p>
      ))}
    </div>
  );
}

function CommandButtons({ rollout, reload }: { rollout: RolloutView; reload(): void }): VNode {
  const api = useApi();
  const { model, version } = rollout;
  const availableCommands = Object.entries(COMMAND_BUTTONS).filter(([, { isAvailable }]) => isAvailable(rollout));
  return (
    <div class="controls">
      {availableCommands.map(([command, { verb, pastTense, variant, describeEffect }]) => (
        <ConfirmButton
          // Pause and Resume share a `key`, so that the button keeps focus when it toggles.
          key={command === "resume" ? "pause" : command}
          verb={verb}
          subject={`${model} ${version}`}
          variant={variant}
          run={() =>
            api
              .sendMutation("POST", encodePath`/rollouts/${model}/${command}`, `${version} is ${pastTense}.`, {
                version,
              })
              .then(reload)
          }
        >
          <p>{describeEffect(rollout)}</p>
        </ConfirmButton>
      ))}
    </div>
  );
}
