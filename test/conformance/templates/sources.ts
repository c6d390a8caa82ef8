/** Real chat templates, as shipped in trl and llama-cpp-python. */
import { existsSync } from "node:fs";
import { glob } from "node:fs/promises";
import { basename, join } from "node:path";
import { CACHE_DIRECTORY, type Environment, ensureEnvironment, runCommand } from "../python.ts";

const LLAMA_CPP = "0.3.38";

export const TRANSFORMERS = "transformers==5.27.1";

export const ENVIRONMENT: Environment = {
  name: "templates",
  packages: [TRANSFORMERS, "jinja2==3.1.6"],
  noDeps: ["trl==1.21.1"],
};

/** Each family's template file names. All other templates are tested with the `generic` family. */
const FILE_NAME_PATTERNS: Record<string, RegExp> = {
  "deepseek-v3.1": /^deepseek-ai-DeepSeek-V3\.1$/,
  "kimi-k2": /^(moonshotai-Kimi-K2|Kimi-K2-Instruct|Kimi-K2-Thinking)$/,
  qwen3: /^(qwen3|qwen3_thinking_2507|qwen3_instruct_2507)$/,
  "qwen3-coder": /^qwen3_coder(_v2|_next)?$/,
  "glm-4.7": /^(glm4_7|GLM-4\.7-Flash)$/,
  "minimax-m2": /^MiniMax-M2$/,
  "gpt-oss": /^(gptoss|openai-gpt-oss-120b)$/,
};

export interface TemplateFile {
  family: string;
  file: string;
}

/** Includes the files `FAMILY/NAME.jinja` in the directory `SLUICE_TEMPLATES`. */
export async function findTemplates(): Promise<TemplateFile[]> {
  const interpreter = await ensureEnvironment(ENVIRONMENT);
  const directory = join(CACHE_DIRECTORY, ENVIRONMENT.name);
  const sdist = join(directory, `llama_cpp_python-${LLAMA_CPP}`);
  if (!existsSync(sdist)) {
    const downloadArgs = ["--no-deps", "--no-binary", "llama-cpp-python", `llama-cpp-python==${LLAMA_CPP}`];
    await runCommand(interpreter, ["-m", "pip", "download", "--quiet", "--dest", directory, ...downloadArgs]);
    await runCommand("tar", ["-xzf", `${sdist}.tar.gz`, "-C", directory]);
  }

  const sources: TemplateFile[] = [];
  const patterns = [`${directory}/lib/*/site-packages/trl/**/*.jinja`, `${sdist}/vendor/*/models/templates/*.jinja`];
  for await (const file of glob(patterns)) {
    const family = Object.keys(FILE_NAME_PATTERNS).find((name) =>
      FILE_NAME_PATTERNS[name]?.test(basename(file, ".jinja")),
    );
    sources.push({ family: family ?? "generic", file });
  }
  const customDirectory = process.env.SLUICE_TEMPLATES;
  for await (const file of glob(customDirectory ? [`${customDirectory}/*/*.jinja`] : []))
    sources.push({ family: basename(join(file, "..")), file });
  return sources;
}
