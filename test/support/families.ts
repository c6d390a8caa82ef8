import { FAMILIES } from "../../src/families/registry.ts";

export const families = [...FAMILIES.keys()];
/** One model per family, with the family's name as its id. */
export const models = Object.fromEntries(families.map((family) => [family, { family }]));
export const toolFamilies = [...FAMILIES].filter(([, family]) => family.supportsTools).map(([name]) => name);
