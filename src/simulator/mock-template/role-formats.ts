/** The special tokens around a message of each role. `…` is the placeholder for the message text. */
interface RoleFormats {
  system: string;
  user: string;
  tool: string;
  /** The text before `…` is the generation prompt. */
  assistant: string;
  /** Appended to the generation prompt when thinking is enabled. */
  thinking?: string;
  /** Appended to the generation prompt when thinking is disabled. */
  nonThinking?: string;
}

const CHATML: RoleFormats = {
  system: "<|im_start|>system\n…<|im_end|>\n",
  user: "<|im_start|>user\n…<|im_end|>\n",
  tool: "<|im_start|>user\n<tool_response>\n…\n</tool_response><|im_end|>\n",
  assistant: "<|im_start|>assistant\n…<|im_end|>\n",
};

export const DEFAULT_ROLE_FORMATS: RoleFormats = { ...CHATML, nonThinking: "<think>\n\n</think>\n\n" };

/** The families that do not use `DEFAULT_ROLE_FORMATS`. */
export const ROLE_FORMATS: Record<string, RoleFormats> = {
  "deepseek-v3.1": {
    system: "…\n\n",
    user: "<｜User｜>…",
    tool: "<｜tool▁output▁begin｜>…<｜tool▁output▁end｜>",
    assistant: "<｜Assistant｜>…<｜end▁of▁sentence｜>",
    thinking: "<think>",
    nonThinking: "</think>",
  },
  "kimi-k2": {
    system: "<|im_system|>system<|im_middle|>…<|im_end|>",
    user: "<|im_user|>user<|im_middle|>…<|im_end|>",
    tool: "<|im_system|>tool<|im_middle|>…<|im_end|>",
    assistant: "<|im_assistant|>assistant<|im_middle|>…<|im_end|>",
  },
  "qwen3-coder": CHATML,
  "glm-4.7": {
    system: "<|system|>…",
    user: "<|user|>…",
    tool: "<|observation|><tool_response>…</tool_response>",
    assistant: "<|assistant|>…",
    thinking: "<think>",
    nonThinking: "</think>",
  },
  "minimax-m2": {
    system: "]~b]system\n…[e~[\n",
    user: "]~b]user\n…[e~[\n",
    tool: "]~b]tool\n<response>…</response>[e~[\n",
    assistant: "]~b]ai\n…[e~[\n",
    thinking: "<think>\n",
    nonThinking: "<think>\n",
  },
  "gpt-oss": {
    system: "<|start|>developer<|message|>…<|end|>",
    user: "<|start|>user<|message|>…<|end|>",
    tool: "<|start|>functions to=assistant<|channel|>commentary<|message|>…<|end|>",
    assistant: "<|start|>assistant…<|end|>",
  },
};
