/** Renders generated conversations, and compares each prompt byte for byte with a reference encoder's. */
import { isDeepStrictEqual } from "node:util";
import { GatewayError } from "../../../src/core/errors.ts";
import type { Family } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { runDriver } from "../python.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { generateConversations } from "./conversations.ts";
import { deepseekV4, deepseekV41 } from "./deepseek.ts";
import { deepseekV4Copy, deepseekV41Copy } from "./deepseek-checkpoints.ts";
import { deepseekV32 } from "./deepseek-v32.ts";
import { ENCODERS } from "./environments.ts";
import { kimiK3 } from "./kimi.ts";
import { preprocessBody } from "./preprocess.ts";
import type { Reference, Rendering } from "./reference.ts";
import { type Request, serializeJson } from "./request.ts";

const CONVERSATION_COUNT = 3000;
const MIN_COMPARED = 2000;
const MAX_REPORTED_MISMATCHES = 5;

/** A family whose prompts are written in code, and that has no entry here, fails the suite. */
const REFERENCES: Record<string, Reference[]> = {
  "deepseek-v3.2": [deepseekV32],
  "deepseek-v4": [...deepseekV4, deepseekV4Copy],
  "deepseek-v4.1": [...deepseekV41, deepseekV41Copy],
  "kimi-k3": [kimiK3],
};

interface Case {
  request: Request;
  actual: Rendering;
}

function renderWithSluice(family: Family, request: Request): Rendering {
  try {
    const { segments, images } = preprocessBody(family, serializeJson({ model: "any", ...request })).prompt;
    return { prompt: segments.join(""), images };
  } catch (error) {
    if (error instanceof GatewayError) return { error: error.message };
    throw error;
  }
}

function renderWithReference(reference: Reference, requests: Request[]): Promise<Rendering[]> {
  const driverRequests = requests.map((request) => serializeJson(reference.buildDriverRequest(request)));
  return runDriver(reference.environment ?? ENCODERS, new URL("driver.py", import.meta.url), driverRequests);
}

/** The reference's renderings after every known difference is applied. */
async function renderWithDifferences(reference: Reference, requests: Request[]): Promise<Rendering[]> {
  const { differences } = reference;
  const transformed = requests.map((original) =>
    differences.reduce((current, { transformRequest }) => transformRequest?.(current) ?? current, original),
  );
  return (await renderWithReference(reference, transformed)).map((rendering, index) => {
    if ("error" in rendering) return rendering;
    const original = requests[index] as Request;
    return {
      ...rendering,
      prompt: differences.reduce(
        (current, { transformPrompt }) => transformPrompt?.(current, original) ?? current,
        rendering.prompt,
      ),
    };
  });
}

function isSameRendering(actual: Rendering, expected: Rendering): boolean {
  if ("error" in actual || "error" in expected) return false;
  return actual.prompt === expected.prompt && isDeepStrictEqual(actual.images, expected.images ?? actual.images);
}

function describeMismatch(request: Request, actual: Rendering, expected: Rendering): string {
  const [actualText, expectedText] = [JSON.stringify(actual), JSON.stringify(expected)];
  let index = 0;
  while (index < actualText.length && actualText[index] === expectedText[index]) index++;
  const getExcerpt = (text: string): string => text.slice(Math.max(0, index - 70), index + 200);
  return `  request  ${serializeJson(request)}\n  actual   ${getExcerpt(actualText)}\n  expected ${getExcerpt(expectedText)}`;
}

async function compareWithReference(name: string, cases: Case[], reference: Reference): Promise<ResultRow> {
  const requests = cases.map(({ request }) => request);
  const { label, skipReason, differences, knownErrors } = reference;
  const row = { check: `${name}: the same bytes`, reference: label, total: requests.length };
  if (skipReason) return { ...row, passed: 0, note: skipReason };

  const plain = await renderWithReference(reference, requests);
  const unequal = cases.filter(({ actual }, index) => !isSameRendering(actual, plain[index] as Rendering));
  const adjusted = await renderWithDifferences(
    reference,
    unequal.map(({ request }) => request),
  );
  const counts = { same: cases.length - unequal.length, transformed: 0, rejected: 0 };
  const mismatches: string[] = [];
  for (const [index, { request, actual }] of unequal.entries()) {
    const expected = adjusted[index] as Rendering;
    if (isSameRendering(actual, expected)) counts.transformed++;
    else if ("error" in expected && knownErrors.some((pattern) => pattern.test(expected.error))) counts.rejected++;
    else mismatches.push(describeMismatch(request, actual, expected));
  }

  const compared = counts.same + counts.transformed;
  if (mismatches.length > 0 || compared < MIN_COMPARED) {
    console.error(`${name} against ${label}: ${compared} match, and ${mismatches.length} differ for no known reason.`);
    console.error(mismatches.slice(0, Number(process.env.SHOWN ?? MAX_REPORTED_MISMATCHES)).join("\n\n"));
    return { ...row, passed: counts.same };
  }
  const reasons = differences.map(({ reason }) => reason).join("; ");
  const rest = counts.rejected > 0 ? ` The reference rejects the other ${counts.rejected}, which Sluice serves.` : "";
  const note = `${counts.transformed} more match in every byte once these differences are applied: ${reasons}.${rest}`;
  return { ...row, passed: counts.same, note };
}

export const suite: Suite = {
  async run() {
    const rows: ResultRow[] = [];
    for (const [name, family] of FAMILIES) {
      if (family.template) continue;
      const references = REFERENCES[name] ?? [];
      if (references.length === 0) rows.push({ check: `${name}: has a reference`, reference: "", passed: 0, total: 1 });
      const requests = await generateConversations(family, CONVERSATION_COUNT);
      const cases = requests.map((request) => ({ request, actual: renderWithSluice(family, request) }));
      for (const reference of references) rows.push(await compareWithReference(name, cases, reference));
    }
    return rows;
  },
};
