/** The timing of a healthy response: 400 ms to the first token, then 50 tokens per second. */
export const TIMING = {
  firstTokenMs: 400,
  decodeMs: 2000,
  promptTokens: 200,
  cachedTokens: 0,
  completionTokens: 101,
  reasoningTokens: 40,
};
