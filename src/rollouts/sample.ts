export type Arm = "stable" | "canary";

/** The result of one response, in a conversation that could have been assigned to either arm. It holds no text. */
export interface Sample {
  /** A hash that is the same for all turns of a conversation. */
  conversation: number;
  tenant: string;
  arm: Arm;
  /** The kinds of output error, or `error` if the arm could not serve the request. */
  outputErrors: string[];
  /** The arm's queues were full, which is not a quality signal. */
  wasBusy?: boolean;
  /** Undefined if no token was generated. */
  timing?: {
    firstTokenMs: number;
    /** From the first token to the last. */
    decodeMs: number;
    promptTokens: number;
    cachedTokens: number;
    completionTokens: number;
    reasoningTokens: number;
  };
}

/** One isolate's samples of one rollout at one traffic percentage. */
export interface SampleBatch {
  model: string;
  rolloutId: string;
  percent: number;
  /** For a shadow they come in pairs: the stable response, and the shadow's. */
  samples: Sample[];
  /** Tenants that take part in the rollout, though they may have no sample yet. */
  activeTenants?: string[];
}
