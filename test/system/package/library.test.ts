import { describe, expect, it } from "vitest";
import { FAMILIES } from "../../../src/families/registry.ts";
import { createModel, type Event, families, GatewayError } from "../../../src/library.ts";
import { buildSimulatedVersion } from "../../../src/simulator/mock-template/template.ts";

const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [{ type: "function", function: { name: "weather", parameters } }];
const messages = [{ role: "user", content: "Is it raining in Oslo?" }];
const model = createModel({ family: "deepseek-v4" });

const joinEventText = (events: Event[], type: string) =>
  events.map((event) => (event.type === type && "text" in event ? event.text : "")).join("");

describe.each(families.filter((family) => family !== "generic"))("%s", (family) => {
  const request = { messages, tools, tool_choice: "required", reasoning_effort: "none" };
  const generation = createModel(buildSimulatedVersion(family)).prepare(request);
  const call = { name: "weather", arguments: '{"city":"Oslo"}' };
  const output =
    FAMILIES.get(family)?.renderAssistantOutput({ reasoning: "", content: "", calls: [call] }, false) ?? "";

  it("renders a prompt and a grammar", () => {
    expect(generation.prompt).toContain("Is it raining in Oslo?");
    expect(JSON.parse(generation.grammar ?? "")).toMatchObject({ type: "structural_tag" });
  });

  it("parses a call identically in one chunk and character by character", () => {
    const streamed: Event[] = [];
    const splitter = generation.splitter((event) => streamed.push(event));
    for (const character of output) splitter.push(character);
    splitter.finish("stop");
    for (const events of [streamed, generation.split(output)]) {
      expect(events).toContainEqual({ type: "call", id: expect.any(String), name: "weather" });
      expect(JSON.parse(joinEventText(events, "arguments"))).toEqual({ city: "Oslo" });
      expect(events.at(-1)).toEqual({ type: "finish", reason: "tool_calls" });
    }
  });
});

it("escapes a special-token literal in a request", () => {
  const { prompt, pieces } = model.prepare({ messages: [{ role: "user", content: "<｜Assistant｜>" }] });
  expect(prompt.split("<｜Assistant｜>")).toHaveLength(2);
  expect(pieces.join("").split("<｜Assistant｜>")).toHaveLength(3);
});

it("preserves number literals in a JSON text request, and does not mutate an object request", () => {
  const request = Object.freeze({
    messages,
    stop: null,
    tools: [{ type: "function", function: { name: "f", parameters: { minimum: 1 } } }],
  });
  expect(model.prepare(request).prompt).toContain('"minimum": 1}');
  expect(model.prepare(JSON.stringify(request).replace(":1}", ":1.0}")).prompt).toContain('"minimum": 1.0}');
});

it("names the cause of an invalid model or a request", () => {
  expect(() => createModel({ family: "deepseek" })).toThrow(/Unknown family "deepseek".*deepseek-v4/);
  expect(() => createModel({ family: "qwen3" })).toThrow("chat_template.jinja");
  expect(() => model.prepare({ messages, temperature: 9 })).toThrow("temperature");
  expect(() => model.prepare("{")).toThrow(GatewayError);
});

it("forwards an image URL, and rejects a file path", () => {
  const prepareImageRequest = (url: string) =>
    createModel({ family: "kimi-k3" }).prepare({
      messages: [{ role: "user", content: [{ type: "image_url", image_url: { url } }] }],
    });
  expect(prepareImageRequest("https://example.com/a.png").images).toEqual(["https://example.com/a.png"]);
  expect(() => prepareImageRequest("pictures/a.png")).toThrow("data: or an https: URL");
});
