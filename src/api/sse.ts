/** Formats a server-sent event named `type`. `members` is JSON text with a comma before each member. */
export function formatSseEvent(type: string, members: string): string {
  return `event: ${type}\ndata: {"type":"${type}"${members}}\n\n`;
}
