/** Bindings and `waitUntil` of one request. Isolate-wide background tasks run under the `waitUntil` of any request. */
export interface WorkerContext<Env> {
  env: Env;
  executionCtx: Pick<ExecutionContext, "waitUntil">;
}

/** The name of the only object in `CONTROL`, and of the only one in `METRICS`. */
export const SINGLETON_NAME = "main";
