/** The text loops if a window of its last characters is one substring repeated at least `MIN_REPEATS` times. */
const MIN_WINDOW = 2048;
const MAX_WINDOW = 16_384;
const MIN_REPEATS = 4;
/** A substring without letters may be a grid of zeros or a table rule, so it needs a window of this size. */
const MIN_LETTERLESS_WINDOW = 8192;
const LETTER = /\p{L}/u;
/** The text is checked at fixed offsets, so that the result is independent of chunking. */
const STRIDE = MIN_WINDOW / MIN_REPEATS;
const RING_MASK = MAX_WINDOW - 1;

/** Scratch space for `findPeriod`. All detectors share it, because that function is synchronous. */
const borders = new Uint16Array(MAX_WINDOW);

/** Detects exact repetition. Window sizes double, and each window is checked every quarter of its size. */
export class LoopDetector {
  /** The whole text, until it reaches `MIN_WINDOW` characters and `#ring` is allocated. */
  #initialText = "";
  #ring: Uint16Array | undefined;
  #length = 0;
  #hasLooped = false;

  /** Appends `text`. Returns true from the push that completes a loop onwards. */
  push(text: string): boolean {
    if (this.#ring) return this.#hasLooped || this.#write(this.#ring, text);
    const initialText = this.#initialText + text;
    this.#initialText = initialText.length < MIN_WINDOW ? initialText : "";
    if (initialText.length < MIN_WINDOW) return false;
    this.#ring = new Uint16Array(MAX_WINDOW);
    return this.#write(this.#ring, initialText);
  }

  #write(ring: Uint16Array, text: string): boolean {
    let length = this.#length;
    for (let offset = 0; offset < text.length; offset++) {
      ring[length++ & RING_MASK] = text.charCodeAt(offset);
      if (length % STRIDE === 0 && endsInLoop(ring, length)) {
        this.#hasLooped = true;
        break;
      }
    }
    this.#length = length;
    return this.#hasLooped;
  }
}

function endsInLoop(ring: Uint16Array, end: number): boolean {
  for (
    let windowSize = MIN_WINDOW;
    windowSize <= Math.min(end, MAX_WINDOW) && end % (windowSize / MIN_REPEATS) === 0;
    windowSize *= 2
  ) {
    const start = end - windowSize;
    if (!hasRepeatedPrefix(ring, start, windowSize / MIN_REPEATS)) continue;
    const period = findPeriod(ring, start, windowSize);
    if (period === undefined) continue;
    if (windowSize >= MIN_LETTERLESS_WINDOW) return true;
    const codes = Array.from({ length: period }, (_, offset) => ring[(start + offset) & RING_MASK] as number);
    if (LETTER.test(String.fromCharCode(...codes))) return true;
  }
  return false;
}

/**
 * A fast necessary condition for a loop: three characters sampled near `start` recur within `maxPeriod`. They are
 * compared in one expression, to avoid branch mispredictions.
 */
function hasRepeatedPrefix(ring: Uint16Array, start: number, maxPeriod: number): boolean {
  const getCode = (offset: number): number => ring[offset & RING_MASK] as number;
  const [first, second, third] = [getCode(start), getCode(start + 37), getCode(start + 101)];
  // Every period up to `maxPeriod` has a multiple in the upper half of that range.
  for (let offset = start + maxPeriod / 2; offset <= start + maxPeriod; offset++)
    if (((getCode(offset) ^ first) | (getCode(offset + 37) ^ second) | (getCode(offset + 101) ^ third)) === 0)
      return true;
  return false;
}

/**
 * Returns the window's shortest period if it repeats `MIN_REPEATS` times. Uses the Knuth-Morris-Pratt prefix function.
 */
function findPeriod(ring: Uint16Array, start: number, windowSize: number): number | undefined {
  const maxPeriod = windowSize / MIN_REPEATS;
  let border = 0;
  for (let offset = 1; offset < windowSize; offset++) {
    const code = ring[(start + offset) & RING_MASK];
    while (border > 0 && code !== ring[(start + border) & RING_MASK]) border = borders[border - 1] as number;
    if (code === ring[(start + border) & RING_MASK]) border++;
    else if (offset >= maxPeriod) return undefined;
    borders[offset] = border;
  }
  return windowSize - border <= maxPeriod ? windowSize - border : undefined;
}
