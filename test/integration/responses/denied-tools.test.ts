import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { mockResponses } from "../../support/mock-responses.ts";
import { useStack } from "../../support/stack.ts";

const { url, clusters, tenants } = await useStack({
  models: { v4: { family: "deepseek-v4" } },
  tenants: { restricted: { tools: { deny: ["run_shell"] } } },
});
const { baseURL, apiKey } = tenants.restricted;
const mockToolCall = (name: string) =>
  mockResponses(clusters.v4, "deepseek-v4", { content: "No.", calls: [{ name, arguments: "{}" }] });

test("a denied tool in a namespace is neither rendered nor returned", async () => {
  mockToolCall("ops__run_shell");
  const members = ["run_shell", "ping"].map((name) => ({ type: "function" as const, name }));
  const tools = [{ type: "namespace" as const, name: "ops", description: "", tools: members }];
  const { output } = await new OpenAI({ baseURL, apiKey }).responses.create({ model: "v4", input: "Hi", tools });
  expect(clusters.v4.lastCall.prompt).toContain("ops__ping");
  expect(clusters.v4.lastCall.prompt).not.toContain("run_shell");
  expect(output.map(({ type }) => type)).toEqual(["message"]);
});

test("a denied tool with an MCP server's prefix is not returned, and Anthropic's SDK reads the request id", async () => {
  mockToolCall("mcp__ops__run_shell");
  const tools = ["mcp__ops__run_shell", "ping"].map((name) => ({ name, input_schema: { type: "object" as const } }));
  const request = { model: "v4", max_tokens: 99, messages: [{ role: "user" as const, content: "Hi" }], tools };
  const message = await new Anthropic({ baseURL: url, apiKey }).messages.create(request);
  expect(message.content.map(({ type }) => type)).toEqual(["text"]);
  expect(message._request_id).toMatch(/^req_/);
});
