/** Ignores inherited properties, because `name` comes from a client or an operator and may be "constructor". */
export function getOwnProperty<Value>(record: Record<string, Value>, name: string): Value | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}
