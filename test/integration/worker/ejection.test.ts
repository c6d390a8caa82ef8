import { expect, it, vi } from "vitest";
import {
  buildGenerateFrame,
  createEventResponse,
  createSuccessResponse,
  encodeEvents,
  mockModel,
  useMockUpstream,
} from "./mock-upstream.ts";

useMockUpstream();

const createServerError = () => new Response(null, { status: 500 });
const FAILURES = {
  "500s": createServerError,
  "broken streams": () => createEventResponse(encodeEvents(buildGenerateFrame("Hi"))),
  "connection resets": () => Promise.reject(new Error("Network connection lost.")),
};

for (const tenant of ["nearOnly", "second"] as const) {
  it.each(Object.entries(FAILURES))(`the %s of tenant ${tenant} move no other tenant`, async (_, fail) => {
    let isFailing = true;
    const model = mockModel((cluster) => (isFailing && cluster === "near" ? fail() : createSuccessResponse()));
    for (let index = 0; index < 6; index++) await model.send({}, tenant);
    isFailing = false;
    model.calledClusters.length = 0;
    expect((await model.send()).status).toBe(200);
    expect(model.calledClusters).toEqual(["near"]);
  });
}

it("a cluster that fails for three tenants is ejected for all", async () => {
  const model = mockModel((cluster) => (cluster === "near" ? createServerError() : createSuccessResponse()));
  for (const tenant of ["nearOnly", "second", "third", "first"] as const) await model.send({}, tenant);
  expect(model.calledClusters.join(" ")).toBe("near near far near far far");
});

it("counting tokens does not use up an ejected cluster's probe", async () => {
  let respond = (cluster: string) => (cluster === "near" ? createServerError() : createSuccessResponse());
  const model = mockModel((cluster) => respond(cluster));
  for (let index = 0; index < 3; index++) await model.send();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 5000 });
  model.calledClusters.length = 0;
  respond = () => Response.json({ tokens: [1, 2] });
  expect(await (await model.countTokens()).json()).toEqual({ input_tokens: 2 });
  respond = createSuccessResponse;
  await model.send();
  expect(model.calledClusters).toEqual(["far", "near"]);
});
