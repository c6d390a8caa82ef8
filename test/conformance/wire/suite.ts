import { runCases } from "../run-cases.ts";
import type { ResultRow, Suite } from "../suite.ts";
import { DIRECT_CASES } from "./direct-cases.ts";
import { withGateway } from "./gateway.ts";
import { GATEWAY_CASES } from "./gateway-cases.ts";
import { OLDEST_SGLANG_VERSION, SGLANG_VERSION } from "./sglang.ts";
import {
  CLUSTER_KEY,
  SIX_WORDS,
  sendRequest,
  startSglangUpstream,
  startSimulatedUpstream,
  type Upstream,
} from "./upstream.ts";

type Check = (upstream: Upstream, reference: string) => Promise<ResultRow>;

/** Aborts all requests, so that a failed case does not affect the next. */
async function resetUpstream(upstream: Upstream): Promise<Upstream> {
  await sendRequest(upstream, "/abort_request", { rid: "", abort_all: true });
  return Object.assign(upstream, { script: () => SIX_WORDS });
}

const checkDirect: Check = (upstream, reference) =>
  runCases({ check: `${upstream.frames} frames, direct`, reference }, DIRECT_CASES, async (runCase) =>
    runCase(await resetUpstream(upstream)),
  );

function createGatewayCheck(transport: "generate" | "completions", knownFailures?: Record<string, string>): Check {
  return (upstream, reference) => {
    const check = `${upstream.frames} frames, gateway on ${transport}`;
    return withGateway({ url: upstream.url, transport, key: CLUSTER_KEY }, (client) =>
      runCases(
        { check, reference },
        GATEWAY_CASES,
        async (runCase) => runCase(await resetUpstream(upstream), client),
        knownFailures,
      ),
    );
  };
}

const MERGED_LOGPROBS = {
  "logprob tokens concatenate to the answer":
    "That release runs here on transformers 5, not the 4.57 that it pins, and sends several tokens' logprobs as one.",
};
const ABORT_WITHOUT_REASON = {
  "a prompt that nearly fills the context is context_length_exceeded":
    "Its /v1/completions aborts a prompt within 6 tokens of the context without a reason, so the client gets a 503.",
};

const CHECKS = [checkDirect, createGatewayCheck("generate"), createGatewayCheck("completions")];
const OLDEST_RELEASE_CHECKS = [
  createGatewayCheck("generate", MERGED_LOGPROBS),
  createGatewayCheck("completions", { ...MERGED_LOGPROBS, ...ABORT_WITHOUT_REASON }),
];

async function runChecks(pendingUpstream: Promise<Upstream>, reference: string, checks: Check[]): Promise<ResultRow[]> {
  const upstream = await pendingUpstream;
  const rows: ResultRow[] = [];
  try {
    for (const check of checks) rows.push(await check(upstream, reference));
  } finally {
    await upstream.close();
  }
  return rows;
}

export const suite: Suite = {
  async run() {
    const rows: ResultRow[] = [];
    for (const frames of ["cumulative", "incremental"] as const) {
      const results = await Promise.all([
        runChecks(startSglangUpstream(frames), `sglang ${SGLANG_VERSION}`, CHECKS),
        runChecks(startSimulatedUpstream(frames), "our simulator", CHECKS),
      ]);
      rows.push(...results.flat());
    }
    return [
      ...rows,
      ...(await runChecks(
        startSglangUpstream("cumulative-text", true),
        `sglang ${OLDEST_SGLANG_VERSION}`,
        OLDEST_RELEASE_CHECKS,
      )),
    ];
  },
};
