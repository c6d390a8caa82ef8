import * as z from "zod";
import { rolloutDetailsSchema, rolloutViewSchema } from "../../control/contract/responses.ts";
import { newRolloutSchema, rolloutConditionSchema } from "../../control/rollouts.ts";
import { GatewayError } from "../../core/errors.ts";
import { flushQueues } from "../../gateway/isolate.ts";
import type { RolloutCommand } from "../../rollouts/state-machine.ts";
import { logStoreError, withRpcTimeout } from "../../runtime/rpc.ts";
import { defineRoute, type Route } from "./route.ts";

const COMMAND_SUMMARIES: Record<RolloutCommand, string> = {
  pause: "Hold a rollout at its traffic percentage. The canary analysis can still roll it back",
  resume: "Resume a paused rollout",
  promote: "Send all of a model's traffic to its canary",
  rollback: "End a rollout, or undo its promotion",
};

function throwAnalyzerUnavailable(error: unknown): never {
  logStoreError(error);
  throw new GatewayError(
    "unavailable",
    "The rollout's analysis is temporarily unavailable. GET /admin/rollouts returns its state.",
  );
}

export const ROLLOUT_ROUTES: Route[] = [
  defineRoute({
    id: "listRollouts",
    method: "get",
    path: "/rollouts",
    summary: "List each model's latest rollout",
    response: z.object({ items: z.array(rolloutViewSchema) }),
    handle: async ({ control, env }) => {
      await flushQueues(env);
      return { items: await control.query("listRollouts", undefined) };
    },
  }),
  defineRoute({
    id: "getRollout",
    method: "get",
    path: "/rollouts/:model",
    summary: "Read a model's latest rollout, with its analysis",
    response: rolloutDetailsSchema,
    handle: async ({ control, env, params }) => {
      await flushQueues(env);
      const rollout = await control.query("getRollout", params.model);
      const { ruling, summary, timeline } = await withRpcTimeout(env.JURIES.getByName(rollout.id).getResults()).catch(
        throwAnalyzerUnavailable,
      );
      const reason = rollout.state === "running" ? ruling.reason : rollout.reason;
      return { ...rollout, reason, ruling, summary, timeline };
    },
  }),
  defineRoute({
    id: "startRollout",
    method: "post",
    path: "/rollouts/:model/start",
    summary: "Start a canary or a shadow, or with no body, the last one again",
    body: newRolloutSchema,
    response: rolloutViewSchema,
    status: 201,
    handle: ({ control, params, body }) => control.mutate("startRollout", { ...params, ...body }),
  }),
  ...(Object.keys(COMMAND_SUMMARIES) as RolloutCommand[]).map((command) =>
    defineRoute({
      id: `${command}Rollout`,
      method: "post",
      path: `/rollouts/:model/${command}`,
      summary: COMMAND_SUMMARIES[command],
      body: rolloutConditionSchema,
      response: rolloutViewSchema,
      handle: ({ control, params, body }) => control.mutate("runRolloutCommand", { ...params, ...body, command }),
    }),
  ),
];
