/** The inputs of the scaling benchmark, each measured at two sizes. */

import type { Family } from "../../src/families/family.ts";
import { FAMILIES } from "../../src/families/registry.ts";
import { tokenize } from "../../src/simulator/tokenizer.ts";
import { LIMITED_SETUP, type SluiceSetup } from "../gateways/sluice.ts";
import { createAgentRequestFactory, FAMILY, type RequestFactory } from "../requests.ts";
import {
  AGENT_BYTES,
  buildStreamedLoad,
  buildUnstreamedLoad,
  generateTokens,
  type Load,
  SCALE,
  type Scaling,
} from "../workloads.ts";
import {
  createArgumentRequestFactory,
  createTextRequestFactory,
  createToolsRequestFactory,
  createTurnsRequestFactory,
  generateCjk,
  generateCode,
  generateLiteralMarkers,
  generateNearMarkers,
} from "./requests.ts";

export interface Input extends Scaling {
  setup?: SluiceSetup;
  /** Each frame repeats all output so far, so the total bytes are quadratic in the output length. */
  isCumulative?: boolean;
}

type LoadBuilder = Input["buildLoad"];

/** At either size, a round has the same total input as `largeRequestCount` requests of the larger size. */
function createRequestLoadBuilder(
  createFactory: (scale: number) => RequestFactory,
  largeRequestCount = 2,
): LoadBuilder {
  return (scale) => ({
    ...buildUnstreamedLoad(createFactory(scale), 1, (largeRequestCount * SCALE) / scale),
    warmUpRounds: 1,
  });
}

/** Uses packed frames, so that Sluice's code dominates the cost and workerd's socket reads do not. */
function createResponseLoadBuilder(buildOutput: (scale: number) => string[], largeRequestCount = 1): LoadBuilder {
  return (scale) => ({
    ...buildStreamedLoad(buildOutput(scale), (largeRequestCount * SCALE) / scale, { backlog: "packed" }),
    warmUpRounds: 1,
  });
}

function buildToolCallLoad(scale: number): Load {
  const expected = { path: "big.ts", content: generateCode(100_000 * scale) };
  const calls = [{ name: "tool_0", arguments: JSON.stringify(expected) }];
  const output = (FAMILIES.get(FAMILY) as Family).renderAssistantOutput({ reasoning: "", content: "", calls }, false);
  return { ...createResponseLoadBuilder(() => tokenize(output))(scale), expected };
}

const buildAgentLoad = createRequestLoadBuilder((scale) => createAgentRequestFactory(AGENT_BYTES * scale));
const buildProseLoad = createResponseLoadBuilder((scale) => generateTokens(4000 * scale));
/** At most 200 tools: 2,000 would exceed the limits on enforced schemas. */
const buildStrictToolsLoad = createRequestLoadBuilder(
  (scale) => createToolsRequestFactory(20 * scale, { strict: true }),
  6,
);

/** A large-request input and a long-response input for one `setup`. */
function buildInputPair(id: string, title: string, setup: SluiceSetup): Input[] {
  return [
    { id: `${id}-request`, title: `${title}: agent request, 400 KB to 4 MB`, buildLoad: buildAgentLoad, setup },
    { id: `${id}-reply`, title: `${title}: response, 4,000 to 40,000 tokens`, buildLoad: buildProseLoad, setup },
  ];
}

export const INPUTS: Input[] = [
  ...buildInputPair("plain", "Plain", {}),
  {
    id: "cjk-request",
    title: "CJK request, 400 KB to 4 MB",
    buildLoad: createRequestLoadBuilder((scale) => createTextRequestFactory(generateCjk(AGENT_BYTES * scale))),
  },
  {
    id: "cjk-reply",
    title: "CJK response, 4,000 to 40,000 tokens",
    buildLoad: createResponseLoadBuilder((scale) => tokenize(`${generateCjk(12_000 * scale)}。`)),
  },
  {
    id: "tools",
    title: "Tools, 200 to 2,000",
    buildLoad: createRequestLoadBuilder((scale) => createToolsRequestFactory(200 * scale, {})),
  },
  {
    id: "fresh-tools",
    title: "Tools never seen before, 200 to 2,000",
    buildLoad: createRequestLoadBuilder((scale) => createToolsRequestFactory(200 * scale, { fresh: true })),
  },
  {
    id: "strict-tools",
    title: "Strict tools, 20 to 200",
    buildLoad: (scale) => ({ ...buildStrictToolsLoad(scale), needsGrammar: true }),
  },
  {
    id: "turns",
    title: "Turns, 500 to 5,000",
    buildLoad: createRequestLoadBuilder((scale) => createTurnsRequestFactory(500 * scale)),
  },
  { id: "argument-reply", title: "Call argument in the response, 100 KB to 1 MB", buildLoad: buildToolCallLoad },
  {
    id: "argument-request",
    title: "Call argument in the history, 1 to 10 MB",
    buildLoad: createRequestLoadBuilder((scale) => createArgumentRequestFactory(generateCode(1_000_000 * scale)), 1),
  },
  {
    id: "cumulative",
    title: "Cumulative frames, 200 to 2,000 tokens",
    buildLoad: createResponseLoadBuilder((scale) => generateTokens(200 * scale), 2),
    isCumulative: true,
  },
  {
    id: "markers-request",
    title: "Near-markers in the request, 400 KB to 4 MB",
    buildLoad: createRequestLoadBuilder((scale) => createTextRequestFactory(generateNearMarkers(AGENT_BYTES * scale))),
  },
  {
    id: "markers-reply",
    title: "Near-markers in the response, 15 to 150 KB",
    buildLoad: createResponseLoadBuilder((scale) => tokenize(`${generateNearMarkers(15_000 * scale)}.`)),
  },
  {
    id: "spelled-request",
    title: "Whole markers in the request, 100 KB to 1 MB",
    buildLoad: createRequestLoadBuilder((scale) => createTextRequestFactory(generateLiteralMarkers(100_000 * scale))),
  },
  ...buildInputPair("completions", "`completions` transport", { cluster: { transport: "completions" } }),
  ...buildInputPair("chat", "`chat` transport", { cluster: { transport: "chat" } }),
  ...buildInputPair("limited", "Limited tenant", LIMITED_SETUP),
];
