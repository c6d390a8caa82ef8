import type { MockGeneration } from "../src/simulator/mock-response.ts";
import { tokenize } from "../src/simulator/tokenizer.ts";
import {
  buildSmallRequest,
  createAgentRequestFactory,
  createStreamRequestFactory,
  type RequestFactory,
} from "./requests.ts";
import { TextGenerator } from "./text.ts";

/** One round of traffic. */
export interface Load {
  buildRequest: RequestFactory;
  mockResponse: MockGeneration & { output: string[] };
  /** The expected text or tool call arguments. Defaults to all of `mockResponse.output`. */
  expected?: string | object;
  /** Whether the round fails if the upstream request has no grammar. */
  needsGrammar?: boolean;
  /** The number of concurrent clients. Each sends its requests sequentially. */
  clientCount: number;
  requestsPerClient: number;
  /** The delay between the starts of consecutive clients. */
  staggerMs?: number;
  /** Unmeasured rounds that warm up the JIT compilers. */
  warmUpRounds: number;
  metric: Metric;
}

export type Metric = "cpu-per-request" | "cpu-per-token" | "added-latency";

export interface Workload {
  id: string;
  title: string;
  load: Load;
}

/** Measures Sluice on one input at its base size and at `SCALE` times that size. */
export interface Scaling {
  id: string;
  title: string;
  buildLoad(scale: number): Load;
}

export const SCALE = 10;
export const SCALING_TARGET = 12;

export const AGENT_BYTES = 400_000;

export function generateTokens(count: number): string[] {
  const text = new TextGenerator(3);
  const output: string[] = [];
  while (output.length < count) output.push(...tokenize(`${text.generateProse(60)}\n\n${text.generateCode(2)}\n\n`));
  return [...output.slice(0, count - 1), "."];
}

export function buildUnstreamedLoad(
  buildRequest: RequestFactory,
  clientCount: number,
  requestsPerClient: number,
): Load {
  const mockResponse = { output: generateTokens(16) };
  return { buildRequest, mockResponse, clientCount, requestsPerClient, warmUpRounds: 3, metric: "cpu-per-request" };
}

export function buildStreamedLoad(
  output: string[],
  requestsPerClient: number,
  delivery: MockGeneration,
  withTools = true,
): Load {
  const mockResponse = { ...delivery, output };
  const buildRequest = createStreamRequestFactory(output.length, withTools);
  return { buildRequest, mockResponse, clientCount: 1, requestsPerClient, warmUpRounds: 2, metric: "cpu-per-token" };
}

/** 100 streams of 50 tokens a second. The stagger spreads their frames evenly over each 20 ms. */
function buildPacedLoad(length: number): Load {
  return {
    ...buildStreamedLoad(generateTokens(length), 1, { tokenMs: 20 }),
    clientCount: 100,
    staggerMs: 10.2,
    warmUpRounds: 1,
  };
}

/** The workloads for every family. Without `withTools`, requests declare no tools and the history has no tool calls. */
export function buildFamilyWorkloads(withTools: boolean): [small: Workload, big: Workload, packed: Workload] {
  return [
    { id: "small", title: "Small request", load: buildUnstreamedLoad(buildSmallRequest, 8, 125) },
    {
      id: "big",
      title: "400 KB agent request",
      load: buildUnstreamedLoad(createAgentRequestFactory(AGENT_BYTES, withTools), 1, 40),
    },
    {
      id: "packed",
      title: "Packed stream",
      load: buildStreamedLoad(generateTokens(2000), 15, { backlog: "packed" }, withTools),
    },
  ];
}

const [SMALL, BIG, PACKED] = buildFamilyWorkloads(true);

export const WORKLOADS: Workload[] = [
  SMALL,
  BIG,
  { id: "ttft", title: "Added time to first token", load: { ...buildPacedLoad(40), metric: "added-latency" } },
  PACKED,
  { id: "burst", title: "Burst stream", load: buildStreamedLoad(generateTokens(2000), 8, { backlog: "burst" }) },
  { id: "paced", title: "Paced streams", load: buildPacedLoad(150) },
];

/** Scales `load` by `fraction`: fewer requests per client, or fewer clients if each sends only one request. */
export function reduceLoad(load: Load, fraction = 1): Load {
  const { clientCount, requestsPerClient, staggerMs = 0 } = load;
  if (requestsPerClient > 1) return { ...load, requestsPerClient: Math.ceil(requestsPerClient * fraction) };
  return { ...load, clientCount: Math.ceil(clientCount * fraction), staggerMs: staggerMs / fraction };
}

export const SCALINGS: Scaling[] = [
  {
    id: "long-stream",
    title: "Stream, 10,000 to 100,000 tokens",
    buildLoad: (scale) => ({
      ...buildStreamedLoad(generateTokens(10_000 * scale), SCALE / scale, { backlog: "packed" }),
      metric: "cpu-per-request",
    }),
  },
  {
    id: "long-request",
    title: "Request, 400 KB to 4 MB",
    buildLoad: (scale) => buildUnstreamedLoad(createAgentRequestFactory(AGENT_BYTES * scale), 1, (3 * SCALE) / scale),
  },
];
