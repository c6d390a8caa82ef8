import { readFile } from "node:fs/promises";
import * as z from "zod";
import type { TemplateSource } from "../../families/template/source.ts";

const tokenSchema = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const tokenListSchema = z.union([
  z.array(tokenSchema),
  z.record(z.string(), tokenSchema).transform(Object.values<string>),
]);

const tokenizerConfigSchema = z.object({
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .transform((value) => (typeof value === "string" ? [{ name: "default", template: value }] : value))
    .nullish(),
  bos_token: tokenSchema.nullish(),
  eos_token: tokenSchema.nullish(),
  additional_special_tokens: tokenListSchema.nullish(),
  extra_special_tokens: tokenListSchema.nullish(),
  added_tokens_decoder: z
    .record(z.string(), z.object({ content: z.string(), special: z.boolean().nullish() }))
    .nullish(),
});

/** Reads a chat_template.jinja or a tokenizer_config.json. Error messages are suitable for the operator. */
export async function readTemplateFile(file: string): Promise<TemplateSource> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  // A template cannot start with `{"`, and JSON cannot start with `{%`, `{{` or `{#`.
  if (!/\.json$/i.test(file) && !/^\s*\{\s*"/.test(text)) return { jinja: text };
  // Python's json module writes `Infinity`, which is not valid JSON.
  return parseTokenizerConfig(JSON.parse(text.replace(/(?<="model_max_length":\s*)Infinity/, "null")));
}

function parseTokenizerConfig(json: unknown): TemplateSource {
  const { data: config, error } = tokenizerConfigSchema.safeParse(json);
  if (!config) throw new Error(`not a valid tokenizer_config.json (invalid field: ${error.issues[0]?.path.join(".")})`);
  const templatesByName = new Map(config.chat_template?.map(({ name, template }) => [name, template]));
  const jinja = templatesByName.get("default");
  if (jinja === undefined) {
    throw new Error("the file has no default chat_template. Newer checkpoints store it in chat_template.jinja");
  }
  // The tokenizer also matches added tokens that are not marked `special`. Those include ordinary words and whitespace,
  // so keep only the bracketed ones.
  const addedTokens = Object.values(config.added_tokens_decoder ?? {}).filter(
    ({ special, content }) => special || /^[<[].+[>\]]$/.test(content),
  );
  const specialTokens = [
    ...addedTokens.map(({ content }) => content),
    ...(config.additional_special_tokens ?? []),
    ...(config.extra_special_tokens ?? []),
  ];
  return {
    jinja,
    toolJinja: templatesByName.get("tool_use"),
    bosToken: config.bos_token ?? undefined,
    eosToken: config.eos_token ?? undefined,
    specialTokens: [...new Set(specialTokens)],
  };
}
