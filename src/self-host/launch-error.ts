/** A failure of workerd or of the state directory. Its message is written for the operator, who needs no stack trace. */
export class LaunchError extends Error {}
