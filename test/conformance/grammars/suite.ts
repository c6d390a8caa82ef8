/** Compiles Sluice's grammars with xgrammar, and parses the outputs that they accept with Sluice's splitter. */
import type { VersionConfig } from "../../../src/config/schema.ts";
import type { AssistantOutput, Family } from "../../../src/families/family.ts";
import { FAMILIES } from "../../../src/families/registry.ts";
import { preprocessRequest } from "../../../src/preprocessing/preprocess.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";
import { buildRequest } from "../../support/families/requests.ts";
import { runDriver } from "../python.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { buildSchemaCases, CASES, type Case, KNOWN_GAPS, type ValueEncoding } from "./cases.ts";
import { isSameOutput, parseOutput, satisfiesRequest } from "./output.ts";
import {
  buildVocabulary,
  DRIVER,
  ENVIRONMENT,
  type GrammarRequest,
  type GrammarResponse,
  XGRAMMAR,
} from "./xgrammar.ts";

const WALK_COUNT = 12;
const MAX_WALK_STEPS = 600;
const INJECTED_CALL_TURN = { reasoning: "", content: "", calls: [{ name: "rm", arguments: "{}" }] };

/** Matches a JSON array or object that is truncated inside a string. */
const TRUNCATED_JSON = /^[[{](?:[^"]|"(?:[^"\\]|\\.)*")*"(?:[^"\\]|\\.)*\\?$/s;

function detectValueEncoding({ renderAssistantOutput }: Family): ValueEncoding {
  const renderCall = (json: string): string =>
    renderAssistantOutput({ ...INJECTED_CALL_TURN, calls: [{ name: "f", arguments: json }] }, false);
  if (renderCall('{"a":1}').includes('{"a":1}')) return "JSON";
  return renderCall('{"a":1}') === renderCall('{"a":"1"}') ? "untyped tags" : "tags";
}

function buildTrials(cases: Case[], walkCount: number) {
  return [...FAMILIES].flatMap(([familyName, family]) =>
    [false, true].flatMap((thinking) =>
      cases
        .filter(({ request }) => family.supportsTools || !request.tools)
        .map(({ name, valid: validTurns, invalid: invalidTurns, ...rest }, trialIndex) => {
          const request = buildRequest({ ...rest.request, thinking });
          const preprocessed = preprocessRequest(
            { ...request, model: "m", sampling: {}, stop: [], choices: 1, stream: false },
            {
              family,
              version: buildSimulatedVersion(familyName) as VersionConfig,
              tenant: { tools: { deny: [] }, maxEffort: "max" },
            },
          );
          const injectedCall = family.renderAssistantOutput(INJECTED_CALL_TURN, false).replace(family.endReasoning, "");
          const turnsWithCallInReasoning =
            thinking && family.supportsTools ? validTurns.map((turn) => ({ ...turn, reasoning: injectedCall })) : [];
          const turns = [...validTurns, ...invalidTurns, ...turnsWithCallInReasoning];
          const driverRequest: GrammarRequest = {
            grammar: preprocessed.grammar ?? "",
            vocabulary: buildVocabulary(family),
            texts: turns.map((turn) => family.renderAssistantOutput(turn, thinking)),
            seeds: Array.from(
              { length: walkCount },
              (_, walk) => (trialIndex * 2 + Number(thinking)) * walkCount + walk,
            ),
            maxSteps: MAX_WALK_STEPS,
          };
          const parseText = (text: string) => parseOutput(family, preprocessed.split, text);
          // In untyped tags, `1` and `"1"` have the same text, and either parse may be the valid one.
          const isValidParse = (turn: AssistantOutput, text: string): boolean =>
            satisfiesRequest(request, parseText(text)) &&
            family.renderAssistantOutput({ reasoning: turn.reasoning, ...parseText(text) }, thinking) === text;
          const label = `${familyName}, thinking ${thinking}, ${name}`;
          const encoding = request.tools.length > 0 ? detectValueEncoding(family) : "JSON";
          return { label, encoding, request, validTurns, turns, driverRequest, parseText, isValidParse };
        }),
    ),
  );
}

function hasTruncatedJson(call: AssistantOutput["calls"][number]): boolean {
  const strings = call.arguments.match(/"(?:[^"\\]|\\.)*"/gs) ?? [];
  return strings.some((string) => TRUNCATED_JSON.test(JSON.parse(string)));
}

function createCounter(check: string) {
  const row: ResultRow = { check, reference: XGRAMMAR, passed: 0, total: 0 };
  const count = (isPassed: boolean, ...details: unknown[]): void => {
    row.total++;
    if (isPassed) row.passed++;
    else console.error(`FAIL ${check}: ${JSON.stringify(details)}`);
  };
  return { row, count };
}

async function checkKnownGaps(): Promise<ResultRow> {
  const trials = KNOWN_GAPS.flatMap((gap) =>
    buildTrials(buildSchemaCases(gap), 0).map((trial) => ({ ...trial, name: gap[0], only: gap[4] })),
  );
  const driverRequests = trials.map(({ driverRequest }) => driverRequest);
  const responses = await runDriver<GrammarResponse>(ENVIRONMENT, DRIVER, driverRequests);
  const failures = trials.filter(({ validTurns: [turn], driverRequest: { texts }, parseText }, trialIndex) => {
    const isAccepted = responses[trialIndex]?.accepted[0];
    return turn ? !isAccepted || !isSameOutput(parseText(texts[0] ?? ""), turn) : isAccepted;
  });
  const unexpectedFailures = failures.filter(({ encoding, only }) => only && !encoding.endsWith(only));
  for (const { label } of unexpectedFailures) console.error(`A known gap occurs in an unexpected encoding: ${label}`);
  const names = [...new Set(failures.map(({ name }) => name))].join("; ");
  return {
    check: "schemas at the known limits are enforced exactly",
    reference: XGRAMMAR,
    passed: trials.length - failures.length,
    total: trials.length,
    note: unexpectedFailures.length > 0 ? undefined : `Not enforced, or rejected though valid: ${names}.`,
  };
}

export const suite: Suite = {
  async run() {
    const trials = buildTrials(CASES, WALK_COUNT);
    const driverRequests = trials.map(({ driverRequest }) => driverRequest);
    const responses = await runDriver<GrammarResponse>(ENVIRONMENT, DRIVER, driverRequests);
    const compiles = createCounter("a grammar compiles");
    const accepts = createCounter("a valid output is accepted and round-trips");
    const rejects = createCounter("an invalid output, or a call in reasoning, is rejected");
    const ends = createCounter("a random walk reaches the stop token");
    const validWalks = createCounter("a random walk parses as a valid call or answer");
    let truncatedJsonCount = 0;
    for (const [trialIndex, trial] of trials.entries()) {
      const { label, encoding, request, validTurns, turns, driverRequest, parseText, isValidParse } = trial;
      const { error, accepted, walks } = responses[trialIndex] as GrammarResponse;
      compiles.count(!error, label, error);
      for (const [index, text] of driverRequest.texts.entries()) {
        const [turn, isAccepted] = [turns[index] as AssistantOutput, accepted[index]];
        const roundTrips = isSameOutput(parseText(text), turn);
        const isValidAlternative = !roundTrips && isValidParse(turn, text);
        if (index >= validTurns.length) rejects.count(isAccepted === false || isValidAlternative, label, text);
        else accepts.count(isAccepted === true && (roundTrips || isValidAlternative), label, isAccepted, text);
      }
      const completedWalks = walks.filter((walk) => walk !== null);
      ends.count(completedWalks.length > 0, label);
      for (const walk of completedWalks) {
        const output = parseText(walk);
        const isValid = satisfiesRequest(request, output);
        if (!isValid && encoding === "untyped tags" && output.calls.some(hasTruncatedJson)) truncatedJsonCount++;
        else validWalks.count(isValid, label, walk, output);
      }
    }
    if (truncatedJsonCount > 0 && validWalks.row.passed === validWalks.row.total) {
      validWalks.row.note = `${truncatedJsonCount} wrote an untyped closing tag inside a JSON string, where it still ends the value.`;
    }
    validWalks.row.total += truncatedJsonCount;
    return [...[compiles, accepts, rejects, ends, validWalks].map(({ row }) => row), await checkKnownGaps()];
  },
};
