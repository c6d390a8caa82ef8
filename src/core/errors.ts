const STATUS_BY_KIND = {
  "bad-request": 400,
  "context-overflow": 400,
  unauthorized: 401,
  forbidden: 403,
  "not-found": 404,
  "model-not-found": 404,
  "upload-too-slow": 408,
  conflict: 409,
  "too-large": 413,
  "rate-limited": 429,
  "quota-spent": 429,
  /** The client disconnected, so this appears only in logs and metrics. */
  "client-left": 499,
  internal: 500,
  "broken-stream": 502,
  /** The output violates a strict schema or a grammar, or could not be validated. */
  "invalid-output": 502,
  unavailable: 503,
} as const;

export type ErrorKind = keyof typeof STATUS_BY_KIND;

export interface ErrorDetails {
  /** The request field that caused the error. */
  param?: string;
  retryAfterSeconds?: number;
  /** Tells SDKs not to retry, although the status is one that they retry by default. */
  shouldRetry?: false;
}

/** An error whose message is safe to send to the client. Each API encodes it in its own format. */
export class GatewayError extends Error {
  readonly kind: ErrorKind;
  readonly status: (typeof STATUS_BY_KIND)[ErrorKind];
  readonly details: ErrorDetails;

  constructor(kind: ErrorKind, message: string, details: ErrorDetails = {}) {
    super(message);
    this.kind = kind;
    this.status = STATUS_BY_KIND[kind];
    this.details = details;
  }
}

/** An error in the gateway's deployment or stored state. Its message goes to the operator's log only. */
export class SetupError extends Error {}

export function createBadRequestError(param: string | undefined, message: string): GatewayError {
  return new GatewayError("bad-request", message, { param });
}

/**
 * Converts any other thrown value, which is a bug, into a 500. Logs its stack trace without its message, which may
 * quote a prompt.
 */
export function toGatewayError(error: unknown): GatewayError {
  if (error instanceof GatewayError) return error;
  const cause = error instanceof SetupError ? error.message : undefined;
  const stack = error instanceof Error ? error.stack?.replace(error.message, "") : typeof error;
  console.error(JSON.stringify({ event: "internal-error", cause, where: stack }));
  return new GatewayError("internal", "The gateway failed to handle the request.");
}
