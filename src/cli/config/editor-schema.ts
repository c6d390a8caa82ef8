import * as z from "zod";
import { allowsEmptyValue } from "../../config/coerce.ts";
import { configSchema, UNIT, versionConfigSchema } from "../../config/schema.ts";
import { FAMILIES } from "../../families/registry.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** Builds the JSON Schema of a config file. `npm run schema` writes it to sluice.schema.json. */
export function buildEditorSchema(): object {
  const { family, template } = versionConfigSchema.shape;
  const fileSchema = configSchema.extend({ $schema: z.string().optional().describe("This schema, for editors") });
  return z.toJSONSchema(fileSchema.meta({ title: "Sluice config" }), {
    io: "input",
    target: "draft-7",
    override: ({ zodSchema, jsonSchema }) => {
      const schema = jsonSchema as JsonSchema;
      delete schema[UNIT];
      if (Object.is(zodSchema, family)) schema.enum = [...FAMILIES.keys()];
      Object.assign(schema, { type: getAllowedTypes(schema, Object.is(zodSchema, template)) });
    },
  });
}

function getAllowedTypes(schema: JsonSchema, allowsPath: boolean): string | string[] | undefined {
  if (allowsPath) return ["string", "object"];
  // An editor parses an unquoted scalar such as 0731 as a number.
  if (schema.type === "string" && !schema.enum && !schema.const && !schema.pattern && !schema.format)
    return ["string", "number"];
  return allowsEmptyValue(schema) ? [schema.type as string, "null"] : schema.type;
}
