// Separate from pages.ts, so that the console's bundle contains no zod schema.
import type { Paged } from "./pages.ts";

export async function* iteratePages<Page extends Paged>(
  readPage: (cursor?: string) => Promise<Page>,
): AsyncGenerator<Page> {
  let cursor: string | undefined;
  do {
    const page = await readPage(cursor);
    yield page;
    cursor = page.nextCursor ?? undefined;
  } while (cursor !== undefined);
}
