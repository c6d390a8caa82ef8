/** Wraps a Jinja expression in `§`, so that it can pass through code that renders plain text. */
export function createPlaceholder(expression: string): string {
  return `§${expression}§`;
}

/** Returns Jinja that outputs `text`, with each placeholder replaced by the value of its expression. */
export function emitText(text: string): string {
  const parts = text.split("§").map((part, index) => (index % 2 === 0 ? part && JSON.stringify(part) : part));
  return parts.map((part) => part && `{{ ${part} }}`).join("");
}

export function emitIf(condition: string, then: string, otherwise = ""): string {
  return then === otherwise ? then : `{% if ${condition} %}${then}{% else %}${otherwise}{% endif %}`;
}

export function emitForLoop(items: string, body: string, ifEmpty = ""): string {
  return `{% for ${items} %}${body}${ifEmpty && `{% else %}${ifEmpty}`}{% endfor %}`;
}
