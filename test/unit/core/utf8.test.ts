import * as fc from "fast-check";
import { expect, test } from "vitest";
import { getUtf8Length } from "../../../src/core/utf8.ts";

test("getUtf8Length equals the encoded length of well-formed text", () => {
  const property = fc.property(fc.string({ unit: "binary" }), (text) => {
    expect(getUtf8Length(text)).toBe(Buffer.byteLength(text));
  });
  fc.assert(property, { seed: 1, examples: [["\u007f\u0080\u07ff\u0800\ud7ff\ue000\uffff\u{10000}"]] });
});
