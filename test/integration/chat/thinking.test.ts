import { expect, it } from "vitest";
import { useChat } from "../../support/chat/harness.ts";

const { tenants, getUpstreamCall, getRejectedParam } = await useChat({
  models: {
    v4: { family: "deepseek-v4" },
    launch: { family: "deepseek-v4", version: { efforts: "launch", thinking: true } },
    v41: { family: "deepseek-v4.1" },
    k3: { family: "kimi-k3" },
    quietK3: { family: "kimi-k3", version: { thinking: false } },
  },
  tenants: { high: { maxEffort: "high" }, medium: { maxEffort: "medium" } },
});

const buildKwargs = (values: object) => ({ chat_template_kwargs: values });

it.each([
  ["v4", {}, false],
  ["k3", {}, true],
  ["launch", {}, true],
  ["quietK3", {}, false],
  ["quietK3", { reasoning_effort: "low" }, true],
  ["k3", { reasoning_effort: "none" }, false],
  ["k3", { reasoning_effort: "none", thinking: { effort: "high" } }, false],
  ["k3", { reasoning_effort: "none", ...buildKwargs({ reasoning_effort: "high" }) }, false],
  ["k3", buildKwargs({ reasoning_effort: "none" }), false],
  ["v4", buildKwargs({ reasoning_effort: "high" }), false],
  ["v4", { reasoning: { effort: "high" } }, true],
  ["v4", { thinking: { type: "enabled" }, reasoning_effort: "none" }, true],
  ["v4", { thinking: { type: "adaptive" } }, true],
  ["k3", { thinking: { type: "disabled" }, reasoning_effort: "high" }, false],
  ["v4", { ...buildKwargs({ thinking: true }), thinking: { type: "disabled" } }, true],
  ["k3", { ...buildKwargs({ enable_thinking: false }), thinking: { type: "enabled" } }, false],
  ["k3", { ...buildKwargs({ thinking: null }), thinking: null, reasoning_effort: null }, true],
] as const)("%s with %j enables thinking: %s", async (model, request, isThinking) => {
  expect(/(<think>|<\|open\|>think<\|sep\|>)$/.test((await getUpstreamCall(model, request)).prompt)).toBe(isThinking);
});

/** The effort in the prompts of V4, V4 with launch efforts, V4.1 and K3. */
function getRenderedEfforts(request: object, client?: typeof tenants.high) {
  return Promise.all(
    (["v4", "launch", "v41", "k3"] as const).map(async (model) => {
      const { prompt } = await getUpstreamCall(model, { thinking: { type: "enabled" }, ...request }, client);
      return /(?:Reasoning Effort: |thinking_effort=)(\w+)/.exec(prompt)?.[1] ?? "-";
    }),
  ).then((efforts) => efforts.join(" "));
}

it.each([
  ["minimal", "- - 50 low"],
  ["low", "- - 50 low"],
  ["medium", "Absolute - 75 high"],
  ["high", "Absolute - 75 high"],
  ["xhigh", "Absolute - 75 max"],
  ["max", "Beyond Absolute 100 max"],
  ["ultra", "Beyond Absolute 100 max"],
  [undefined, "Absolute - 75 max"],
  [7, "- - 7 low"],
])("maps the effort %s", async (reasoning_effort, expected) => {
  expect(await getRenderedEfforts({ reasoning_effort })).toBe(expected);
});

it.each([
  { ...buildKwargs({ reasoning_effort: "low" }), thinking: { type: "enabled", effort: "max" } },
  { ...buildKwargs({ thinking_effort: "low" }), reasoning_effort: "max" },
  { thinking: { type: "enabled", effort: "low" }, reasoning_effort: "max" },
])("uses the effort with the highest precedence in %j", async (request) => {
  expect(await getRenderedEfforts(request)).toBe("- - 50 low");
});

it.each([
  ["high", undefined, "Absolute - 75 high"],
  ["high", "max", "Absolute - 75 high"],
  ["high", 99, "Absolute - 75 high"],
  ["medium", "medium", "- - 50 low"],
] as const)(
  "applies a tenant's maxEffort %s to the requested effort %s",
  async (maxEffort, reasoning_effort, expected) => {
    expect(await getRenderedEfforts({ reasoning_effort }, tenants[maxEffort])).toBe(expected);
  },
);

it.each([
  ["reasoning_effort", { reasoning_effort: "plenty" }],
  ["reasoning_effort", { reasoning_effort: 101 }],
  ["thinking.type", { thinking: { type: "maybe" } }],
  ["chat_template_kwargs.thinking_effort", buildKwargs({ thinking_effort: "plenty" })],
])("rejects %s in %j", async (param, request) => {
  expect(await getRejectedParam("v41", request)).toBe(param);
});
