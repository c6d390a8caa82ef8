import type { ResponseFormat } from "../core/conversation.ts";
import { fromOrderedEntries, getOrderedEntries, type JsonObject } from "../core/json/value.ts";

interface DescribedSchema {
  schema: JsonObject;
  description?: string | null;
  strict?: boolean | null;
}

export function decodeSchemaFormat(format: DescribedSchema): ResponseFormat {
  const schema = mergeDescription(format);
  return format.strict === false ? { type: "json_schema", schema, strict: false } : { type: "json_schema", schema };
}

/** The prompt includes only the schema, so the format's `description` is merged into the schema's. */
function mergeDescription({ schema, description }: DescribedSchema): JsonObject {
  if (!description || description === schema.description) return schema;
  const mergedDescription =
    typeof schema.description === "string" ? `${description}\n\n${schema.description}` : description;
  const otherEntries = getOrderedEntries(schema).filter(([keyword]) => keyword !== "description");
  return fromOrderedEntries([["description", mergedDescription], ...otherEntries]);
}
