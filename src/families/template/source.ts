/** A checkpoint's chat template, with the related fields of its tokenizer config. */
export interface TemplateSource {
  jinja: string;
  /** Replaces `jinja` for a request that has tools. */
  toolJinja?: string;
  bosToken?: string;
  eosToken?: string;
  /** Literals of these tokens in client text stay plain text, as for the family's own special tokens. */
  specialTokens?: string[];
}
