import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { deserialize } from "node:v8";

/**
 * Every name in a state directory, as `Class/table/column.field` or `Class/kv/key.field`. Indexes, histogram
 * bounds and generated ids become `*`. The gateway must be stopped.
 */
export function listStoredNames(stateDirectory: string): Set<string> {
  const names = new Set<string>();
  const addNames = (path: string, value: unknown) => {
    names.add(path);
    if (typeof value === "string" && /^[[{]/.test(value)) value = JSON.parse(value);
    if (typeof value !== "object" || value === null) return;
    for (const [key, member] of value instanceof Map ? value : Object.entries(value))
      addNames(`${path}.${/^([\d.]+|\+Inf|Infinity)$/.test(key) ? "*" : key}`, member);
  };
  for (const file of globSync("*/*.sqlite", { cwd: stateDirectory, exclude: ["*/metadata.sqlite"] })) {
    const database = new DatabaseSync(join(stateDirectory, file), { readBigInts: true });
    const selectRows = (query: string) => database.prepare(query).all();
    for (const { name: table } of selectRows("SELECT name FROM sqlite_schema WHERE type = 'table'")) {
      const rows = selectRows(`SELECT * FROM "${table}"`);
      if (table === "_cf_KV") {
        for (const { key, value } of rows)
          addNames(`${dirname(file)}/kv/${key.replace(/:.*/, ":*")}`, deserialize(value));
      } else if (!table.startsWith("_cf_")) {
        for (const { name: column } of selectRows(`PRAGMA table_info("${table}")`))
          for (const row of [{}, ...rows]) addNames(`${dirname(file)}/${table}/${column}`, row[column]);
      }
    }
    database.close();
  }
  return names;
}
