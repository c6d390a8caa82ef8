import { describe, onTestFinished, test } from "vitest";
import { DIRECT_CASES } from "../../conformance/wire/direct-cases.ts";
import { SIX_WORDS, startSimulatedUpstream } from "../../conformance/wire/upstream.ts";

describe.each(["cumulative", "incremental"] as const)("with %s frames, the simulator behaves like SGLang", (frames) => {
  test.each(Object.entries(DIRECT_CASES))("%s", async (_, runCase) => {
    const upstream = await startSimulatedUpstream(frames);
    onTestFinished(upstream.close);
    upstream.script = () => ({ output: SIX_WORDS.output });
    await runCase(upstream);
  });
});
