import type { Environment } from "../python.ts";
import { SGLANG_VERSION } from "../wire/sglang.ts";

/** SGLang's encoders, with the build of deepseek-recipe that it pins. */
export const ENCODERS: Environment = {
  name: "encoders",
  noDeps: ["sgl-deepseek-recipe==0.2.3", `sglang==${SGLANG_VERSION}`, "tokenizers==0.23.2", "msgspec==0.23.0"],
};

/** DeepSeek's own deepseek-recipe, and the last SGLang release that ships copies of the checkpoints' encoders. */
export const DEEPSEEK_ENCODERS: Environment = {
  name: "deepseek-encoders",
  noDeps: ["deepseek-recipe==0.2.0", "sglang==0.5.22", "tokenizers==0.22.2"],
};
