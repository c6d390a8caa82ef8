/** Returns the Cartesian product of `parts`, with each combination concatenated. */
export function expandLiterals(...parts: (string | string[])[]): string[] {
  return parts.reduce<string[]>(
    (prefixes, part) => prefixes.flatMap((prefix) => [part].flat().map((suffix) => prefix + suffix)),
    [""],
  );
}

/**
 * Builds a pattern for the header of an XML-like tag. `groups` maps each capture group to an attribute; attributes may
 * be in any order or missing. Some dialects do not escape quotes, so a quote closes a value only if whitespace, another
 * attribute or the end of the header follows it.
 */
export function buildElementPattern(
  name: string,
  groups: Partial<Record<"name" | "key" | "type", string>> = {},
): RegExp {
  const captures = Object.entries(groups).map(
    ([group, attribute]) => String.raw`(?=.*?[\s"]${attribute}="(?<${group}>.*?)"(?:\s|\w+=|/?$)|)`,
  );
  return new RegExp(String.raw`^\s*(?:${name})(?=\s|$)${captures.join("")}`, "s");
}
