import * as z from "zod";

export function createPageQuerySchema(
  maxLimit: number,
): z.ZodObject<{ cursor: z.ZodOptional<z.ZodString>; limit: z.ZodType<number> }, z.core.$strict> {
  return z.strictObject({
    cursor: z.string().optional().describe("The `nextCursor` of the previous page"),
    limit: z.coerce.number().int().min(1).max(maxLimit).default(100),
  });
}

export const pageQuerySchema = createPageQuerySchema(500);
/** For numbered entries, which are listed newest first. */
export const logQuerySchema = pageQuerySchema.extend({ cursor: z.coerce.number().int().positive().optional() });
export const cursorSchema = z.string().nullable().describe("Null on the last page");

export type PageQuery = z.output<typeof pageQuerySchema>;
export type LogQuery = z.output<typeof logQuerySchema>;

export interface Paged {
  nextCursor: string | null;
}

export interface Page<Item> extends Paged {
  items: Item[];
}

export function createPageSchema<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({ items: z.array(item), nextCursor: cursorSchema });
}

/** `rows` has `limit` + 1 items if another page follows. */
export function buildPage<Item>(rows: Item[], limit: number, getCursor: (item: Item) => string | number): Page<Item> {
  const items = rows.slice(0, limit);
  return { items, nextCursor: rows.length > limit ? String(getCursor(items.at(-1) as Item)) : null };
}
