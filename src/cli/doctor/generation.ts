import type { Cluster } from "../../sglang/cluster.ts";
import { TRANSPORTS } from "../../sglang/select-transport.ts";
import {
  type CheckTarget,
  decodeResponse,
  fetchRawResponse,
  type ProbeResponse,
  type RawResponse,
} from "./probe-client.ts";
import { buildTextRequest } from "./probe-requests.ts";
import {
  type CheckResult,
  createFailedResult,
  createOkResult,
  createUnknownResult,
  createWarningResult,
} from "./report.ts";

type FrameMode = NonNullable<Cluster["frames"]>;

/** Ordered strictest first, because cumulative frames also decode as incremental ones. */
const FRAME_MODES: FrameMode[] = ["cumulative", "cumulative-text", "incremental"];
const MIN_FRAME_COUNT = 3;

export interface GenerationCheckResult {
  result: CheckResult;
  frames?: FrameMode;
}

/** Runs an unconstrained generation. On `/generate`, also checks that the observed frame mode is the expected one. */
export async function checkGeneration(target: CheckTarget): Promise<GenerationCheckResult> {
  const rawResponse = await fetchRawResponse(target, buildTextRequest("Count from one to twenty in words.", 12));
  const isNative = rawResponse.transport === TRANSPORTS.generate;
  const frames = isNative ? detectFrameMode(rawResponse) : undefined;
  const expectedFrames = target.cluster.frames ?? target.capabilities.frames;
  // With no expected mode, the gateway infers it from `output_ids`, and misreads `cumulative-text` as `incremental`.
  if (frames && (expectedFrames ? frames !== expectedFrames : frames === "cumulative-text")) {
    const detail = `The cluster's frames are ${frames}, but Sluice would read them as ${expectedFrames ?? "incremental"}.`;
    return { frames, result: createFailedResult(detail, `Set \`frames: ${frames}\` on the cluster.`) };
  }
  const response = decodeResponse(rawResponse);
  const result =
    checkResponse(response) ??
    (isNative ? checkFrameMode(frames) : createOkResult("The cluster streams a response with token counts."));
  return { result, frames: frames ?? (isNative ? expectedFrames : undefined) };
}

function checkResponse({ text, parsed, promptTokens }: ProbeResponse): CheckResult | undefined {
  if (text === "" && parsed.length === 0) {
    return createFailedResult(
      "The response has no text.",
      "Check the version's `family`, and launch without --skip-tokenizer-init.",
    );
  }
  if (promptTokens !== undefined) return undefined;
  return createWarningResult(
    "The response has no token counts, so usage is estimated.",
    "Forward stream_options to the engine.",
  );
}

function checkFrameMode(frames: FrameMode | undefined): CheckResult {
  if (!frames) return createUnknownResult("The response has too few frames to detect the frame mode.");
  if (frames === "incremental") return createOkResult("The cluster streams a response in incremental frames.");
  return createWarningResult(
    "Each frame repeats all the text before it, so a long response transfers gigabytes.",
    "Launch with --incremental-streaming-output, or set `transport: completions`.",
  );
}

function detectFrameMode({ request, transport, events }: RawResponse): FrameMode | undefined {
  if (events.filter((data) => data !== "[DONE]").length < MIN_FRAME_COUNT) return undefined;
  return FRAME_MODES.find((frames) => {
    const decoder = transport.createDecoder({ ...request, cluster: { ...request.cluster, frames } });
    try {
      // Require 2 frames with new text: one token repeated in incremental frames also decodes as cumulative text that
      // never grows.
      return events.filter((data) => decoder.decode(data)?.text).length > 1;
    } catch {
      return false;
    }
  });
}
