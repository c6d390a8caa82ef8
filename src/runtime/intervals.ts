/** Timer periods that the tests' own entry point overrides. No config or request can change them. */
export const INTERVALS = {
  /** A client disconnect is detected only on a write, so this bounds how long its generation continues. */
  heartbeatMs: 8000,
  /** How long an isolate batches usage before it sends it to the ledgers. */
  usageFlushMs: 3000,
  /** How long an isolate batches metrics before it sends them. */
  metricsFlushMs: 5000,
  /** The timeout of a call to a Durable Object. */
  storeTimeoutMs: 3000,
  /** A wait for memory ends after this long in which no waiting request got its bytes, unless a prompt is still unsent. */
  memoryStallTimeoutMs: 5000,
  /** The longest that one request waits for memory in total. */
  memoryWaitTimeoutMs: 30_000,
};
