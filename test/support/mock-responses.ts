import type { AssistantOutput } from "../../src/families/family.ts";
import { getFamily } from "../../src/families/registry.ts";
import type { StreamEnd } from "../../src/simulator/mock-response.ts";
import type { Simulator } from "../../src/simulator/simulator.ts";

/** Renders `turn` in the family's markup. Thinking is enabled if `turn.reasoning` is defined. */
export const renderModelOutput = (family: string, turn: Partial<AssistantOutput>) =>
  getFamily(family).renderAssistantOutput(
    { reasoning: "", content: "", calls: [], ...turn },
    turn.reasoning !== undefined,
  );

/** Makes `cluster` respond with `turns` in order, one per request. */
export function mockResponses(cluster: Simulator, family: string, ...turns: Partial<AssistantOutput>[]) {
  cluster.script = () => {
    const turn = turns.shift();
    if (!turn) return { status: 500, body: { error: "No mock response is left for this request." } };
    return { output: renderModelOutput(family, turn) };
  };
}

/** Makes `cluster` stream `head`, then pause until the returned function is called, then stream `tail`. */
export function mockPausedStream(cluster: Simulator, head: string, tail: string, end: StreamEnd = "stop") {
  const { promise: resumed, resolve: resume } = Promise.withResolvers<void>();
  async function* generateOutput() {
    yield head;
    await resumed;
    yield tail;
  }
  cluster.script = () => ({ output: generateOutput(), end });
  return resume;
}
