import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { expect, it } from "vitest";
import { createTempDirectory } from "../../support/cli/launcher.ts";

function runImportCheck(file: string, source: string) {
  const cwd = createTempDirectory({ [`src/${file}`]: source });
  return spawnSync(process.execPath, [resolve("scripts/check-imports.ts")], { cwd, encoding: "utf8" });
}

it("accepts imports from the same directory, an allowed one and a package", () => {
  const source = 'import { a } from "../a.ts";\nimport { b } from "../../core/b.ts";\nimport { c } from "zod";';
  expect(runImportCheck("api/chat/decode.ts", source).status).toBe(0);
});

it.each([
  ["core/a.ts", 'import type {\n  B,\n} from "../config/b.ts";', "core may not import src/config/b.ts"],
  ["api/chat/a.ts", 'export * from "../../families/b.ts";', "api may not import src/families/b.ts"],
  ["index.ts", 'await import("./simulator/b.ts");', "index.ts may not import src/simulator/b.ts"],
  ["cli/a.ts", 'import "../../test/b.ts";', "cli may not import test/b.ts"],
  ["extras/a.ts", "", "extras has no row"],
])("rejects %s", (file, source, cause) => {
  expect(runImportCheck(file, source)).toMatchObject({ status: 1, stdout: expect.stringContaining(cause) });
});
