/** An error that the user can fix. The CLI prints its message without a stack trace. */
export class CommandError extends Error {}

/** Exit codes other than 0 (success) and 1 (failure). */
export const EXIT_CODES = { pending: 2, rolledBack: 3 };
