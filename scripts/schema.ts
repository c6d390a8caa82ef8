// Writes the JSON Schema that editors use for a config file.
import { writeFileSync } from "node:fs";
import { buildEditorSchema } from "../src/cli/config/editor-schema.ts";

writeFileSync("sluice.schema.json", JSON.stringify(buildEditorSchema(), null, 2));
