/** One row of the results table. */
export interface ResultRow {
  check: string;
  /** The reference package and its version. */
  reference: string;
  passed: number;
  total: number;
  /** Why `passed` is below `total`. Set it only if every failure is a known failure. */
  note?: string;
}

/** What each directory's `suite.ts` exports as `suite`. It prints the details of each failure to stderr. */
export interface Suite {
  run(): Promise<ResultRow[]>;
}
