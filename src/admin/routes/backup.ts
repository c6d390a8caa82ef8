import * as z from "zod";
import { JSON_LINES } from "../../control/contract/export-format.ts";
import { importResultSchema } from "../../control/contract/responses.ts";
import { exportPage } from "../backup/export.ts";
import { importBatch, MAX_BATCH_BYTES } from "../backup/import.ts";
import { readBytes } from "../body.ts";
import { defineRoute, type Route, TextResponse } from "./route.ts";

export const BACKUP_ROUTES: Route[] = [
  defineRoute({
    id: "exportState",
    method: "get",
    path: "/export",
    summary: "Read a page of all stored state, as JSON lines",
    query: z.strictObject({
      cursor: z.string().optional().describe("The `x-next-cursor` header of the previous page"),
    }),
    textType: JSON_LINES,
    handle: async ({ env, control, query }) => {
      const { text, nextCursor } = await exportPage(env, control, query.cursor);
      return new TextResponse(text, { "content-type": JSON_LINES, ...(nextCursor && { "x-next-cursor": nextCursor }) });
    },
  }),
  defineRoute({
    id: "importState",
    method: "post",
    path: "/import",
    summary: "Store the next lines of an export in a gateway that was empty",
    rawBody: z.string(),
    bodyType: JSON_LINES,
    response: importResultSchema,
    handle: async ({ env, control, request }) =>
      importBatch(env, control, new TextDecoder().decode(await readBytes(request, MAX_BATCH_BYTES))),
  }),
];
