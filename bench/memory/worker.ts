// The Worker, with a full garbage collection after each large allocation, so that V8's trace shows the live size there.
import { Buffer } from "node:buffer";
import app from "../../src/index.ts";

export * from "../../src/index.ts";

declare function gc(): void;

let minProbedLength = Number.POSITIVE_INFINITY;

function isLarge(value: unknown): boolean {
  return (typeof value === "string" || value instanceof Uint8Array) && value.length >= minProbedLength;
}

function collectAfterCall(owner: object, name: string): void {
  const apply = (original: () => unknown, self: unknown, inputs: unknown[]): unknown => {
    const result: unknown = Reflect.apply(original, self, inputs);
    if ([self, result, inputs[0], (inputs[1] as RequestInit | undefined)?.body].some(isLarge)) gc();
    return result;
  };
  Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply }));
}

collectAfterCall(Buffer.prototype, "toString");
collectAfterCall(JSON, "parse");
collectAfterCall(String.prototype, "toWellFormed");
collectAfterCall(JSON, "stringify");
collectAfterCall(TextEncoder.prototype, "encode");
collectAfterCall(Buffer, "concat");
collectAfterCall(globalThis, "fetch");

app.get("/collect/:mark", (c) => {
  minProbedLength = Number(c.req.query("minProbedLength") ?? minProbedLength);
  // The second collection frees what the first one's finalizers released.
  gc();
  gc();
  console.log(`mark ${c.req.param("mark")}`);
  return c.text("");
});

export default app;
