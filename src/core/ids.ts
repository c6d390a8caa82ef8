/** Returns `prefix` and 24 random hex digits. The length is fixed because SGLang aborts requests by id prefix. */
export function generateId(prefix: string): string {
  const uuid = crypto.randomUUID();
  // These slices skip the dashes and the UUID's version digit.
  return prefix + uuid.slice(0, 8) + uuid.slice(9, 13) + uuid.slice(24);
}
