/**
 * The UTF-8 size of `text`, without a copy or `node:buffer`, which the models library cannot import.
 * A lone surrogate counts as 2 bytes.
 */
export function getUtf8Length(text: string): number {
  let byteCount = text.length;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80) byteCount += code < 0x800 || (code >= 0xd800 && code <= 0xdfff) ? 1 : 2;
  }
  return byteCount;
}
