import { expect, it, vi } from "vitest";
import { GatewayError } from "../../../src/core/errors.ts";
import { ClusterSelector } from "../../../src/gateway/generation/cluster-selector.ts";
import { OutputProcessor } from "../../../src/gateway/generation/output-processor.ts";
import { ResponseWriter } from "../../../src/gateway/response/response-writer.ts";
import { EncodedPrompt } from "../../../src/sglang/encoded-prompt.ts";
import { TRANSPORTS } from "../../../src/sglang/select-transport.ts";
import {
  buildGenerateFrame,
  createEventResponse,
  createOpenStream,
  createSuccessResponse,
  encodeEvents,
  mockModel,
  useMockUpstream,
} from "./mock-upstream.ts";

useMockUpstream();

function throwBug(): never {
  throw new TypeError("A bug.");
}

it.each([
  ["processing a frame", () => vi.spyOn(OutputProcessor.prototype, "processFrame").mockImplementation(throwBug)],
  [
    "building the request",
    () => vi.spyOn(TRANSPORTS.generate, "encodeRequest").mockImplementation(async () => throwBug()),
  ],
])("an exception while %s is a 500, and does not count against the cluster", async (_, injectBug) => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const model = mockModel(createSuccessResponse);
  const bug = injectBug();
  for (let index = 0; index < 4; index++) expect((await model.send()).status).toBe(500);
  bug.mockRestore();
  expect((await model.send()).status).toBe(200);
  expect(model.calledClusters).not.toContain("far");
  expect(JSON.stringify(await model.getLogLine())).not.toContain("failed");
});

it("an exception while counting tokens is a 500", async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  vi.spyOn(EncodedPrompt.prototype, "countTokens").mockImplementation(throwBug);
  expect((await mockModel(createSuccessResponse).countTokens()).status).toBe(500);
});

it("a network error while tokenizing fails over", async () => {
  const model = mockModel((cluster) => {
    if (cluster === "near") throw new Error("Network connection lost.");
    return model.calledClusters.length === 2 ? Response.json({}) : createSuccessResponse();
  });
  expect((await model.send({ messages: [{ role: "user", content: "<｜User｜>" }] })).status).toBe(200);
  expect(model.calledClusters).toEqual(["near", "far", "far"]);
});

it.each([
  [OutputProcessor.prototype, "processFrame"],
  [ResponseWriter.prototype, "flush"],
] as [Record<string, () => void>, string][])(
  "a GatewayError from the sink keeps its kind and closes the upstream stream (%#)",
  async (prototype, method) => {
    const stream = createOpenStream();
    const model = mockModel(() => stream.response);
    vi.spyOn(prototype, method).mockImplementation(() => {
      throw new GatewayError("conflict", "From the sink.");
    });
    const response = model.send();
    await stream.write(encodeEvents(buildGenerateFrame("Hi")));
    expect((await response).status).toBe(409);
    expect(await stream.write("\n")).toBe(false);
    expect(model.calledClusters).toEqual(["near"]);
  },
);

/** Sends a request whose client disconnects once `isWaiting` holds, and returns its log line. */
async function disconnectWhile(model: ReturnType<typeof mockModel>, isWaiting: () => boolean, fields: object) {
  const client = new AbortController();
  void model.send({ stream: true, ...fields }, "first", client.signal);
  await vi.waitUntil(isWaiting, 30_000);
  client.abort();
  return model.getLogLine();
}

const NEVER = new Promise<void>(() => {});

it("cancellation ends the wait for a slow client before an answer continuation", async () => {
  const frame = buildGenerateFrame("Hmm", { completion_tokens: 5 });
  const model = mockModel(() => createEventResponse(encodeEvents(frame)));
  const flush = vi.spyOn(ResponseWriter.prototype, "flush").mockReturnValue(NEVER);
  const thinking = { type: "enabled", budget_tokens: 2 };
  const line = await disconnectWhile(model, () => flush.mock.calls.length > 0, { thinking });
  expect(line.error).toBe("client-left");
  expect(model.calledClusters).toEqual(["near"]);
});

it.each([
  ["a slow client between frames", encodeEvents(buildGenerateFrame("Hi"))],
  ["a slow client before a retry", ""],
])("cancellation ends the wait for %s", async (_, body) => {
  const model = mockModel(() => createEventResponse(body));
  const flush = vi.spyOn(ResponseWriter.prototype, "flush").mockReturnValue(NEVER);
  expect((await disconnectWhile(model, () => flush.mock.calls.length > 0, {})).error).toBe("client-left");
});

it("cancellation ends the wait for capacity", async () => {
  const brokenStream = encodeEvents(buildGenerateFrame("Hi", { completion_tokens: 300 }));
  const model = mockModel((cluster) =>
    cluster === "near" ? createEventResponse(brokenStream) : new Response(null, { status: 429 }),
  );
  const backoff = vi.spyOn(ClusterSelector.prototype, "backOffForCapacity").mockReturnValue(NEVER);
  expect((await disconnectWhile(model, () => backoff.mock.calls.length > 0, {})).error).toBe("client-left");
});
