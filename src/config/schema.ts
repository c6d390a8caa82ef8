// The descriptions appear in editors, through sluice.schema.json, and in the admin API's OpenAPI document.
import * as z from "zod";
import { EFFORT_LEVELS } from "../core/effort.ts";

/** The metadata key for the unit symbol (`s`, `$` or `%`) that a config file may write next to a number. */
export const UNIT = "x-unit";

const name = z.string().min(1).max(200);
const envName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, not its value, and with no $");
const count = z.int().positive();
const seconds = z.number().meta({ [UNIT]: "s" });
const timeout = seconds.positive().max(3600);
const dollars = z
  .number()
  .nonnegative()
  .max(1_000_000)
  .meta({ [UNIT]: "$" });
const percent = z
  .number()
  .positive()
  .max(100)
  .meta({ [UNIT]: "%" });

const httpUrl = z.url({
  protocol: /^https?$/,
  abort: true,
  error: ({ input }) =>
    typeof input === "string" ? "expected an http or https URL, which begins with http:// or https://" : undefined,
});

/** Stripped from a cluster's `url`, which is often copied from an OpenAI client or a curl command. */
const ROUTE_SUFFIX = /(\/v1(\/models|(\/chat)?\/completions)?|\/generate)?\/*$/;

const clusterUrl = httpUrl
  .refine((url) => {
    const { username, password } = new URL(url);
    return !username && !password;
  }, "contains a user name or password, which Sluice does not send: pass the secret through apiKeyEnv or headersEnv")
  .refine(
    (url) => !/[?#]/.test(url),
    "has a query or fragment (? or #), so no path can be appended: use the server's base URL",
  )
  .transform((url) => {
    const { origin, pathname } = new URL(url);
    return origin + pathname.replace(ROUTE_SUFFIX, "");
  });

const cluster = z.strictObject({
  url: clusterUrl.describe("The server's base URL"),
  region: name.describe("The name of its region. Any name is allowed"),
  apiKeyEnv: envName.optional().describe("The environment variable that holds its --api-key"),
  headersEnv: z
    .record(z.string().regex(/^[\w-]+$/, "is not a valid header name"), envName)
    .default({})
    .describe("Extra request headers, as header name to environment variable, such as for Cloudflare Access"),
  transport: z
    .enum(["generate", "completions", "chat"])
    .default("generate")
    .describe("The endpoint that Sluice calls. With chat, the cluster renders the prompt and parses the output"),
  model: name.optional().describe("The name under which it serves its model. Read from its /v1/models when omitted"),
  frames: z
    .enum(["incremental", "cumulative", "cumulative-text"])
    .optional()
    .describe("Whether each frame repeats all earlier output. Read from its /server_info when omitted"),
  streamInterval: count.max(1024).optional().describe("Tokens per frame of a streamed response"),
  sharedCache: z
    .boolean()
    .optional()
    .describe("Accept a router or cache that ignores the cache namespace. Tenants can then detect others' prompts"),
  weight: z
    .number()
    .positive()
    .default(1)
    .describe("Its load-balancing weight, relative to the other clusters in its region"),
  dedicated: z.boolean().default(false).describe("It serves only the tenants that list it in dedicatedClusters"),
  timeouts: z
    .strictObject({
      firstTokenSeconds: timeout
        .default(60)
        .describe("The timeout for the first token. It is extended for a long prompt"),
      stallSeconds: timeout.default(30).describe("The timeout between tokens"),
    })
    .prefault({})
    .describe("Timeouts after which a request fails over"),
});

const jinja = z.string().min(1).max(200_000);

const template = z.strictObject(
  {
    jinja: jinja.describe("The template's text"),
    toolJinja: jinja.optional().describe("The template for requests with tools, if it differs"),
    bosToken: z.string().optional().describe("The template's bos_token"),
    eosToken: z.string().optional().describe("The template's eos_token"),
    specialTokens: z
      .array(z.string().min(1))
      .optional()
      .describe("The tokenizer's special tokens. Client text is never tokenized as one of them"),
  },
  {
    error: ({ input }) =>
      typeof input === "string"
        ? 'only a config file can name a path: send the template itself, as {"jinja": "…"}'
        : undefined,
  },
);

/** Template variables that the gateway sets. A client that set them could replace the prompt or bypass `maxEffort`. */
const RESERVED_VARIABLES =
  /^(messages|tools|documents|chat_template|add_generation_prompt|continue_final_message|[be]os_token|(enable_)?thinking|(reasoning|thinking)_effort)$/;

const templateKwarg = name.refine(
  (key) => !RESERVED_VARIABLES.test(key),
  "is set by the gateway, and cannot be listed",
);

export const versionConfigSchema = z.strictObject({
  family: name.describe("The model family, which determines the prompt format, the output parser and the grammar"),
  clusters: z.array(name).min(1).describe("The clusters that run it"),
  template: template
    .optional()
    .describe(
      "The checkpoint's chat template. A config file may give the path of a chat_template.jinja or tokenizer_config.json",
    ),
  templateKwargs: z
    .array(templateKwarg)
    .optional()
    .describe("Additional chat_template_kwargs that a request may pass to the template"),
  thinking: z.boolean().optional().describe("Whether thinking is enabled for a request that does not specify it"),
  efforts: z.literal("launch").optional().describe("For a DeepSeek-V4 checkpoint from before 0731"),
  maxTokens: count.min(8192).optional().describe("The output limit for a request that sets none"),
  maxThinkingTokens: count.optional().describe("The reasoning token limit, at which the model is forced to answer"),
  strict: z.boolean().default(false).describe("Reject the requests that the vendor's own API rejects"),
  returnRoutedExperts: z
    .boolean()
    .default(false)
    .describe("Request routed experts from clusters that were launched to return them"),
  modelPath: z
    .string()
    .min(1)
    .optional()
    .describe("A cluster whose /model_info reports a different model_path is skipped"),
  weightVersion: name.optional().describe("A cluster whose /model_info reports a different weight_version is skipped"),
});

const price = z.strictObject({
  input: dollars.describe("For prompt tokens"),
  cachedInput: dollars.optional().describe("For prompt tokens found in the prefix cache. The input price when omitted"),
  output: dollars.describe("For generated tokens"),
});

export const canarySchema = z.strictObject({
  version: name.describe("The new version"),
  steps: z
    .array(
      percent.lt(
        100,
        "must be below 100, so that there is stable traffic to compare with: promotion gives it the rest",
      ),
    )
    .min(1)
    .refine(
      (steps) => steps.every((step, index) => step > (steps[index - 1] ?? 0)),
      "each step must be above the one before",
    )
    .default([5, 25, 50])
    .describe("Its share of conversations at each step, in percent"),
  stepSeconds: seconds.nonnegative().default(600).describe("The minimum duration of each step"),
  promote: z
    .enum(["auto", "manual"])
    .default("auto")
    .describe("Whether it is promoted after its last step, or waits for manual promotion"),
});

export const shadowSchema = z.strictObject({
  version: name.describe("The new version"),
  percent: percent.default(5).describe("The percentage of traffic that is mirrored to it"),
});

const listing = z.strictObject({
  name: name.optional().describe("The display name. The id when omitted"),
  description: z.string().max(2000).optional().describe("The description in model lists"),
  created: z.iso.date("expected a date, as YYYY-MM-DD").optional().describe("The release date, as YYYY-MM-DD"),
  huggingFaceId: name.optional().describe("The repository of its weights"),
  quantization: z
    .enum(["int4", "int8", "fp4", "mxfp4", "nvfp4", "fp6", "fp8", "mxfp8", "fp16", "bf16", "fp32"])
    .optional()
    .describe("The precision of its weights"),
  contextTokens: count.optional().describe("The clusters' context length"),
  outputTokens: count.optional().describe("The maximum output length"),
  countries: z
    .array(z.string().regex(/^[A-Z]{2}$/, "expected an ISO 3166 country code, such as DE"))
    .optional()
    .describe("Where its clusters are, as ISO 3166 codes"),
  zeroDataRetention: z.boolean().optional().describe("Neither you nor your clusters keep prompts or train on them"),
  ready: z.boolean().optional().describe("If false, OpenRouter hides the model"),
});

const model = z.strictObject({
  aliases: z.array(name).default([]).describe("Other names that clients may request"),
  price: price.optional().describe("US dollars per million tokens, whichever version serves"),
  listing: listing.optional().describe("Metadata for model lists. It does not affect how requests are served"),
  stable: name.describe("The version that serves requests by default"),
  versions: z.record(name, versionConfigSchema).describe("Its checkpoints or builds, keyed by name"),
  canary: canarySchema
    .optional()
    .describe("Give a new version a growing share of traffic, and roll it back if it is worse"),
  shadow: shadowSchema.optional().describe("Mirror some traffic to a new version. Clients never receive its output"),
});

const limits = z.strictObject({
  requestsPerMinute: count.optional().describe("The maximum number of requests per minute"),
  tokensPerMinute: count.optional().describe("The maximum number of tokens per minute"),
  concurrency: count.optional().describe("The maximum number of concurrent requests"),
  monthlyUsd: dollars.optional().describe("The budget for a month, in US dollars. Each of its models needs a price"),
});

export const tenantPolicySchema = z.strictObject({
  models: z.array(name).optional().describe("The models that it may use. All when omitted"),
  aliases: z.record(name, name).default({}).describe("Its own names for models, as name to model"),
  pin: z.record(name, name).default({}).describe("The version that it is pinned to, by model"),
  choosesVersion: z.boolean().optional().describe("It may choose a version with the header x-sluice-version"),
  rawPrompts: z
    .boolean()
    .optional()
    .describe("It may use /v1/completions, where tools.deny and maxEffort have no effect"),
  regions: z
    .array(name)
    .min(1)
    .optional()
    .describe("The only regions whose clusters may receive its requests, in order of preference"),
  dedicatedClusters: z.array(name).default([]).describe("Tried before the shared clusters"),
  limits: limits.optional().describe("Its limits: defaults.limits when omitted, and unlimited when {}"),
  tools: z
    .strictObject({
      deny: z
        .array(z.string())
        .default([])
        .describe("Tools that are removed from the prompt, and whose calls are never returned"),
    })
    .prefault({})
    .describe("Its policy on tools"),
  maxEffort: z.enum(EFFORT_LEVELS).default("max").describe("Caps both the default effort and the requested effort"),
  maxThinkingTokens: count.optional().describe("Caps its thinking budget"),
  priority: z.int32().optional().describe("Passed to SGLang's priority scheduling"),
  cacheNamespace: name.optional().describe("Tenants with the same value share a prefix cache"),
});

const keyHashSchema = z
  .hash("sha256", {
    error: ({ input }) =>
      typeof input === "string" && /^sk[-_]/.test(input)
        ? 'is a key, where its SHA-256 belongs: printf %s "$KEY" | openssl sha256'
        : "expected the key's SHA-256, as 64 hex digits",
  })
  .toLowerCase();

const tenant = tenantPolicySchema.extend({
  keyHashes: z.array(keyHashSchema).default([]).describe("The SHA-256 of each of its keys, in hex"),
});

const region = z.strictObject({
  latitude: z.number().min(-90).max(90).describe("Degrees north"),
  longitude: z.number().min(-180).max(180).describe("Degrees east"),
});

export const configSchema = z.strictObject({
  clusters: z.record(name, cluster).describe("SGLang servers or routers, keyed by name"),
  models: z.record(name, model).describe("Models, keyed by the name that clients request"),
  tenants: z.record(name, tenant).default({}).describe("Tenants, keyed by name"),
  regions: z.record(name, region).default({}).describe("The coordinates of regions, for routing to the nearest"),
  defaults: z
    .strictObject({ limits: limits.optional().describe("The limits of a tenant that sets none") })
    .default({})
    .describe("Defaults for tenants"),
  webhook: z
    .strictObject({
      url: httpUrl.describe("The URL that events are posted to"),
      secretEnv: envName.describe("The environment variable that holds the signing secret"),
    })
    .optional()
    .describe("Notified of each change in a rollout's state"),
  maxBodyBytes: count.default(20 * 1024 * 1024).describe("The maximum size of a request body, in bytes"),
});

export type Config = z.output<typeof configSchema>;
export type ConfigInput = z.input<typeof configSchema>;
export type ClusterConfig = z.output<typeof cluster>;
export type ModelConfig = z.output<typeof model>;
export type VersionConfig = z.output<typeof versionConfigSchema>;
export type Price = z.output<typeof price>;
export type Limits = z.output<typeof limits>;
export type TenantPolicy = z.output<typeof tenantPolicySchema>;
export type TenantConfig = z.output<typeof tenant>;

/** A config without its tenants, which may be too many for an isolate's memory. */
export type Catalog = Omit<Config, "tenants">;
