import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readConfigFile } from "../../../src/cli/config/config-file.ts";
import { createTempDirectory } from "../../support/cli/launcher.ts";
import { useStack } from "../../support/stack.ts";
import { buildChatUserMessage, CHATML } from "../../support/templates/harness.ts";

async function loadVersion(keys: string, files: Record<string, string> = {}) {
  const yaml = `clusters: { eu: { url: "https://eu.example.com", region: eu } }
models:
  m:
    stable: a
    versions:
      a: { clusters: [eu], ${keys} }`;
  const { models } = await readConfigFile(join(createTempDirectory({ "sluice.yaml": yaml, ...files }), "sluice.yaml"));
  return models.m.versions.a;
}

it("reads a template beside the config, without its byte order mark", async () => {
  const { template } = await loadVersion("family: qwen3, template: t/a.jinja", { "t/a.jinja": `\uFEFF${CHATML}` });
  expect(template).toEqual({ jinja: CHATML });
});

it("reads a tokenizer's config", async () => {
  const config = {
    chat_template: [
      { name: "tool_use", template: `T${CHATML}` },
      { name: "default", template: CHATML },
    ],
    bos_token: { content: "<s>" },
    eos_token: "</s>",
    added_tokens_decoder: {
      1: { content: "<x>", special: true },
      2: { content: "  ", special: false },
      3: { content: "<y>" },
    },
  };
  const { template } = await loadVersion("family: qwen3, template: c.json", {
    "c.json": JSON.stringify(config).replace("{", '{"model_max_length": Infinity,'),
  });
  const tokens = { bosToken: "<s>", eosToken: "</s>", specialTokens: ["<x>", "<y>"] };
  expect(template).toEqual({ jinja: CHATML, toolJinja: `T${CHATML}`, ...tokens });
});

it.each([
  ["family: qwen3", "", /needs the checkpoint's/],
  ["family: kimi-k3, template: t", CHATML, /takes no template/],
  ["family: qwen3, template: missing", "", /cannot use .*missing: ENOENT/],
  ["family: qwen3, template: t", "{% for m in messages %}", /cannot be used/],
  ["family: qwen3, template: t", "{{ messages | shuffle }}", /the filter "shuffle" is not supported/],
  ["family: qwen3, template: t", "{% if tools %}{{ messages.pop() }}{% endif %}", /"pop" is not callable/],
  ["family: qwen3, template: t", "<html>Not found</html>", /is not a chat template/],
  ["family: qwen3, template: t", '{"eos_token": "</s>"}', /store it in chat_template.jinja/],
  ["family: qwen3, template: t, templateKwargs: [messages]", CHATML, /is set by the gateway/],
])("rejects %s with %j, at its line", async (keys, template, cause) => {
  const message = await loadVersion(keys, { t: template }).catch((error) => error.message);
  expect(message).toMatch(/^\S*sluice\.yaml:6: models\.m\.versions\.a\.template[^\n]*$/);
  expect(message).toMatch(cause);
});

describe("in the Worker", async () => {
  const jinja = `{% if messages[-1].content == 'No' %}{{ raise_exception('Ask nicely.') }}{% endif %}${CHATML}`;
  const stack = await useStack({ models: { m: { family: "qwen3", version: { template: { jinja } } } } });

  it("returns a 400 for raise_exception", async () => {
    const response = await stack.user.post({ model: "m", messages: [buildChatUserMessage("No")] });
    expect(response.status).toBe(400);
    expect(await response.text()).toContain("Ask nicely.");
  });

  it("rejects a template path in the admin API", async () => {
    const versions = { a: { family: "qwen3", clusters: ["m"], template: "a.jinja" } };
    const response = await stack.admin("PUT", "/admin/config", {
      clusters: {},
      models: { m: { stable: "a", versions } },
    });
    expect(response.status).toBe(400);
    expect(await response.text()).toContain("only a config file can name a path");
  });
});
