interface Parsers {
  /** `--reasoning-parser` */
  reasoning: string;
  /** `--tool-call-parser` */
  calls?: string;
  /** The encoding for which SGLang's chat server uses deepseek-recipe's parser instead of `reasoning` and `calls`. */
  recipe?: string;
  /** The token that ends a turn. SGLang trims it before any parser runs. */
  end: string;
}

const DEEPSEEK_END = "<｜end▁of▁sentence｜>";
const IM_END = "<|im_end|>";

/** SGLang's parsers for each family. A registered family that has no entry here fails the suite. */
export const PARSERS: Record<string, Parsers> = {
  "deepseek-v3.2": { reasoning: "deepseek-v3", calls: "deepseekv32", end: DEEPSEEK_END },
  "deepseek-v4": { reasoning: "deepseek-v4", calls: "deepseekv4", recipe: "dsv4", end: DEEPSEEK_END },
  "deepseek-v4.1": { reasoning: "deepseek-v41", calls: "deepseekv41", recipe: "dsv41", end: DEEPSEEK_END },
  "kimi-k3": { reasoning: "kimi_k3", calls: "kimi_k3", end: "<|end_of_msg|>" },
  "deepseek-v3.1": { reasoning: "deepseek-v3", calls: "deepseekv31", end: DEEPSEEK_END },
  "kimi-k2": { reasoning: "kimi_k2", calls: "kimi_k2", end: IM_END },
  qwen3: { reasoning: "qwen3", calls: "qwen", end: IM_END },
  "qwen3-coder": { reasoning: "qwen3", calls: "qwen3_coder", end: IM_END },
  "glm-4.7": { reasoning: "glm45", calls: "glm47", end: "<|observation|>" },
  "minimax-m2": { reasoning: "minimax", calls: "minimax-m2", end: "[e~[" },
  // With this parser, SGLang leaves `<|call|>` in the text.
  "gpt-oss": { reasoning: "gpt-oss", calls: "gpt-oss", end: "<|return|>" },
  generic: { reasoning: "qwen3", end: IM_END },
};
