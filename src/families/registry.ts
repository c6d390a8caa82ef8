import { deepseekV4, deepseekV32, deepseekV41 } from "./deepseek/family.ts";
import { deepseekV31 } from "./deepseek-v31/family.ts";
import type { Family } from "./family.ts";
import { generic } from "./generic/family.ts";
import { glm47 } from "./glm/family.ts";
import { gptOss } from "./gpt-oss/family.ts";
import { kimiK2 } from "./kimi-k2/family.ts";
import { kimiK3 } from "./kimi-k3/family.ts";
import { minimaxM2 } from "./minimax-m2/family.ts";
import { qwen3 } from "./qwen3/family.ts";
import { qwen3Coder } from "./qwen3-coder/family.ts";

/** All model families, keyed by the `family` value of a version's config. */
export const FAMILIES: ReadonlyMap<string, Family> = new Map([
  ["deepseek-v3.2", deepseekV32],
  ["deepseek-v4", deepseekV4],
  ["deepseek-v4.1", deepseekV41],
  ["kimi-k3", kimiK3],
  ["deepseek-v3.1", deepseekV31],
  ["kimi-k2", kimiK2],
  ["qwen3", qwen3],
  ["qwen3-coder", qwen3Coder],
  ["glm-4.7", glm47],
  ["minimax-m2", minimaxM2],
  ["gpt-oss", gptOss],
  ["generic", generic],
]);

/** Throws if `name` is unknown. Names in an applied config are already validated. */
export function getFamily(name: string): Family {
  const family = FAMILIES.get(name);
  if (!family) throw new Error(`Unknown family "${name}"; expected one of: ${[...FAMILIES.keys()].join(", ")}.`);
  return family;
}

/** The sorted names of the families whose checkpoints can report `modelType`. */
export function findFamiliesByModelType(modelType: string): string[] {
  return [...FAMILIES].flatMap(([name, { modelTypes }]) => (modelTypes.includes(modelType) ? [name] : [])).sort();
}
