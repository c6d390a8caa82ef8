import { describe, expect, it, vi } from "vitest";
import {
  buildGenerateFrame,
  createEventResponse,
  createOpenStream,
  createSuccessResponse,
  encodeEvents,
  mockModel,
  type TransportName,
  useMockUpstream,
} from "./mock-upstream.ts";

useMockUpstream();

/** A model whose preferred cluster answers with `respond`, and whose other cluster is healthy. */
function mockNearCluster(respond: () => Response, transport?: TransportName) {
  return mockModel((cluster) => (cluster === "near" ? respond() : createSuccessResponse()), transport);
}

async function expectFailover(model: ReturnType<typeof mockModel>, cause: RegExp) {
  expect(await (await model.send({ max_tokens: 100 })).json()).toMatchObject({
    choices: [{ message: { content: "OK" } }],
    usage: { prompt_tokens: 5, completion_tokens: 1 },
  });
  expect((await model.getLogLine()).clusterFaults).toMatchObject([{ cause: expect.stringMatching(cause) }]);
}

const createHtmlError = (status: number) => new Response("<html><h1>Error</h1></html>", { status });
const createErrorFrame = (error: unknown) => createEventResponse(encodeEvents({ error }, "[DONE]"));
const NO_BOOTSTRAP_ROOM = "Invalid request: Disaggregated request received without bootstrap room id. req.rid='r'";

describe("an error", () => {
  const abortFrame = buildGenerateFrame("", {
    finish_reason: { type: "abort", status_code: 400, message: NO_BOOTSTRAP_ROOM },
  });

  it.each<[string, () => Response, RegExp]>([
    ["a proxy's HTML 400", () => createHtmlError(400), /status 400/],
    ["a proxy's HTML 413", () => createHtmlError(413), /size limit/],
    ["a proxy's JSON 413", () => Response.json({ message: "Too large" }, { status: 413 }), /size limit/],
    ["an error frame without a status", () => createErrorFrame({ message: "CUDA out of memory" }), /status 500/],
    ["a prefill worker's abort", () => createEventResponse(encodeEvents(abortFrame)), /router/],
    ["a prefill worker's 400", () => Response.json({ message: NO_BOOTSTRAP_ROOM }, { status: 400 }), /router/],
  ])("fails over if it is %s", (_, respond, cause) => expectFailover(mockNearCluster(respond), cause));

  it.each<[string, () => Response]>([
    ["an overflow without a status", () => createErrorFrame({ message: "Longer than the model's context length" })],
    ["an invalid value without a status", () => createErrorFrame({ message: "logit_bias must has keys in [0, 9]" })],
    ["of type invalid_request_error", () => createErrorFrame({ message: "No", type: "invalid_request_error" })],
    ["a router's plain 422", () => new Response("Failed to deserialize", { status: 422 })],
  ])("is the client's if it is %s", async (_, respond) => {
    const model = mockNearCluster(respond);
    expect((await model.send()).status).toBe(400);
    expect(model.calledClusters).toEqual(["near"]);
  });

  it("with status 413 does not eject the cluster", async () => {
    const model = mockNearCluster(() => createHtmlError(413));
    for (let index = 0; index < 4; index++) await model.send();
    expect(model.calledClusters.join(" ")).toBe(Array(4).fill("near far").join(" "));
  });
});

it.each<[string, number, string, RegExp | undefined]>([
  ["frame", 200, "data: ", /a frame exceeds/],
  ["error body", 500, '{"error": "', /status 500/],
  ["tail after the last frame", 200, "", undefined],
])("an endless %s is not read whole", async (_, status, prefix, cause) => {
  const stream = createOpenStream();
  const model = mockNearCluster(() => new Response(stream.response.body, { status }));
  const firstChunk = prefix || (await createSuccessResponse().text());
  const result = cause ? expectFailover(model, cause) : model.send();
  const chunk = "x".repeat(65_536);
  let byteCount = 0;
  await stream.write(firstChunk);
  while (byteCount < 10e6 && (await stream.write(chunk))) byteCount += chunk.length;
  expect(byteCount).toBeLessThan(5e6);
  await result;
});

describe.each(["generate", "completions", "chat"] as const)("on %s", (transport) => {
  function buildFrame(text: string, counts: object, finish?: string) {
    const usage = { prompt_tokens: 5, ...counts };
    if (transport === "generate") return { text, meta_info: { ...usage, finish_reason: finish && { type: finish } } };
    return { choices: [{ text, delta: { content: text }, finish_reason: finish }], usage };
  }
  const mockFrames = (frames: object[]) =>
    mockNearCluster(() => createEventResponse(encodeEvents(...frames, "[DONE]")), transport);
  const firstFrame = buildFrame("A", { completion_tokens: 2 });

  it.each<[object, RegExp]>([
    [{ completion_tokens: 2e9 }, /limit is 100/],
    [{ completion_tokens: 133 }, /limit is 100/],
    [{ completion_tokens: 1 }, /decreased/],
    [{ completion_tokens: -3 }, /wrong type/],
    [{ completion_tokens: 2.5 }, /wrong type/],
    [{ prompt_tokens: 1e6 }, /more than the prompt/],
    [{ prompt_tokens: 4 }, /decreased/],
    [{ prompt_tokens: "5" }, /wrong type/],
    [{ cached_tokens: -1, prompt_tokens_details: { cached_tokens: -1 } }, /wrong type/],
  ])("the count %j is not billed", (counts, cause) =>
    expectFailover(mockFrames([firstFrame, buildFrame("B", { completion_tokens: 3, ...counts }, "stop")]), cause),
  );

  it("an unknown finish reason is a failure", () =>
    expectFailover(mockFrames([firstFrame, buildFrame("B", { completion_tokens: 3 }, "error")]), /finish_reason/));

  it("output that ignores max_tokens and has no counts is a failure", () =>
    expectFailover(mockFrames(Array(3000).fill(buildFrame("A", { completion_tokens: 0 }))), /limit is 100/));

  it.each<[string, object, object]>([
    ["a missing prompt count", { prompt_tokens: undefined, completion_tokens: 40 }, { completion_tokens: 40 }],
    ["an output count of 0", { completion_tokens: 0 }, { prompt_tokens: 5, completion_tokens: 40 }],
    ["an output count that never increases", { completion_tokens: 1 }, { prompt_tokens: 5, completion_tokens: 40 }],
  ])("%s is estimated", async (_, counts, expected) => {
    const frames = Array("prompt_tokens" in counts ? 1 : 40).fill(buildFrame(" ab", counts));
    const response = await mockFrames([...frames, buildFrame("", counts, "stop")]).send();
    const { usage } = (await response.json()) as { usage: { prompt_tokens: number } };
    expect(usage).toMatchObject({ ...expected, estimated: true });
    expect(usage.prompt_tokens).toBeGreaterThan(0);
  });

  it("a count that only the last frame lacks keeps its value", async () => {
    const cached = { cached_tokens: 3, prompt_tokens_details: { cached_tokens: 3 } };
    const lastFrame = buildFrame("", { prompt_tokens: null, completion_tokens: 2 }, "stop");
    const response = await mockFrames([buildFrame("A", { completion_tokens: 2, ...cached }), lastFrame]).send();
    expect(await response.json()).toMatchObject({ usage: { prompt_tokens: 5, completion_tokens: 2, ...cached } });
  });

  it.each([
    [0, 61, "`timeouts.firstTokenSeconds` (60 s)"],
    [1, 31, "`timeouts.stallSeconds` (30 s)"],
  ])("frames that stay at %i tokens time out within %i s", async (completion_tokens, seconds, timeout) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    const stream = createOpenStream();
    const model = mockNearCluster(() => stream.response, transport);
    const body = model.send().then((response) => response.arrayBuffer());
    for (let elapsed = 0; elapsed < seconds; elapsed++) {
      await stream.write(encodeEvents(buildFrame("", { completion_tokens })));
      await vi.advanceTimersByTimeAsync(1000);
    }
    await body;
    expect((await model.getLogLine()).clusterFaults).toMatchObject([{ cause: `no token within ${timeout}` }]);
  });
});

it("a finish reason that a router sends as a string keeps its meaning", async () => {
  const frame = buildGenerateFrame("A", { finish_reason: "length" });
  const response = await mockNearCluster(() => createEventResponse(encodeEvents(frame))).send();
  expect(await response.json()).toMatchObject({ choices: [{ finish_reason: "length" }] });
});
