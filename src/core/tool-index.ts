const indexes = new WeakMap<object, Map<string, unknown>>();

/** Looks a tool up by name. The index of `tools` is built on first use, and shared by a request's choices. */
export function findTool<T extends { name: string }>(tools: readonly T[], name: string): T | undefined {
  const index = indexes.get(tools) ?? new Map(tools.map((tool) => [tool.name, tool]));
  indexes.set(tools, index);
  return index.get(name) as T | undefined;
}
