export interface PromptTokens {
  /** Matches every literal that the tokenizer would encode as a special token. */
  specialTokenPattern: RegExp;
  /** The placeholder for one image. */
  imagePlaceholder: string;
  /** Separates the content parts of one message. */
  partSeparator: string;
}
