import * as z from "zod";
import { clusterSchema, clusterWithHealthSchema } from "../../control/contract/responses.ts";
import { addHealth } from "./cluster-health.ts";
import { defineRoute, type Route } from "./route.ts";

export const CLUSTER_ROUTES: Route[] = [
  defineRoute({
    id: "listClusters",
    method: "get",
    path: "/clusters",
    summary: "List all clusters, with their health from recent traffic, or with `probe`, from a live probe",
    query: z.strictObject({ probe: z.stringbool().default(false) }),
    response: z.object({ items: z.array(clusterWithHealthSchema) }),
    handle: async (context) => ({
      items: await addHealth(context, await context.control.query("listClusters", undefined), context.query.probe),
    }),
  }),
  defineRoute({
    id: "drainCluster",
    method: "post",
    path: "/clusters/:id/drain",
    summary: "Send a cluster no new requests",
    response: clusterSchema,
    handle: ({ control, params }) => control.mutate("setDrained", { ...params, drained: true }),
  }),
  defineRoute({
    id: "undrainCluster",
    method: "post",
    path: "/clusters/:id/undrain",
    summary: "Send a drained cluster requests again",
    response: clusterSchema,
    handle: ({ control, params }) => control.mutate("setDrained", { ...params, drained: false }),
  }),
];
