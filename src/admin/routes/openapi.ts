import * as z from "zod";
import type { Route } from "./route.ts";

const PATH_PARAMETER_PATTERN = /:(\w+)/g;
const errorSchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

function toJsonSchema(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

function buildContent(schema: z.ZodType, io: "input" | "output", type = "application/json"): object {
  return { [type]: { schema: toJsonSchema(schema, io) } };
}

function buildParameters({ path, query = z.object({}) }: Route): object[] {
  const { properties = {}, required = [] } = toJsonSchema(query, "input");
  return [
    ...Array.from(path.matchAll(PATH_PARAMETER_PATTERN), ([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
  ];
}

function buildOperation(route: Route): object {
  const { id, method, summary, response, textType, status = 200 } = route;
  const body = route.body ?? route.rawBody;
  const content = {
    ...(response && buildContent(response, "output")),
    ...(textType && { [textType]: { schema: { type: "string" } } }),
  };
  return {
    operationId: id,
    summary,
    parameters: buildParameters(route),
    requestBody: body && {
      required: !body.safeParse({}).success,
      content: buildContent(body, "input", route.bodyType),
    },
    responses: {
      [status]: { description: "Done", content },
      ...(method !== "get" &&
        !route.isReadOnly && { 202: { description: "Stored, but not yet in effect for every key", content } }),
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

export function buildOpenApiDocument(routes: Route[]): { openapi: string; [key: string]: unknown } {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = `/admin${route.path.replace(PATH_PARAMETER_PATTERN, "{$1}")}`;
    paths[path] = { ...paths[path], [route.method]: buildOperation(route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Sluice admin API", version: "1" },
    security: [{ adminKey: [] }],
    paths,
    components: {
      securitySchemes: { adminKey: { type: "http", scheme: "bearer", description: "SLUICE_ADMIN_KEY" } },
      responses: { Error: { description: "Rejected or failed", content: buildContent(errorSchema, "output") } },
    },
  };
}
