/** A fast, non-cryptographic 53-bit string hash, for load balancing and arm assignment. */
export class Hash {
  #low: number;
  #high: number;

  /** `seed` may be an earlier hash. */
  constructor(seed = 0) {
    this.#low = seed ^ 0x243f6a88;
    this.#high = (seed / 2 ** 32) ^ 0x13198a2e;
  }

  /** The length is hashed too, so that "ab", "c" differs from "a", "bc". */
  add(text: string): this {
    const { length } = text;
    let low = mix32(this.#low ^ length, 0x9e3779b1);
    let high = mix32(this.#high ^ length, 0x85ebca77);
    for (let index = 0; index < length; index += 2) {
      const pair = text.charCodeAt(index) | (index + 1 < length ? text.charCodeAt(index + 1) << 16 : 0);
      low = mix32(low ^ pair, 0x9e3779b1);
      high = mix32(high ^ pair, 0x85ebca77);
    }
    this.#low = low;
    this.#high = high;
    return this;
  }

  /** An integer below 2 ** 53, in which every bit depends on all the input. */
  get value(): number {
    const low = finalize32(this.#low ^ finalize32(this.#high));
    const high = finalize32(this.#high ^ low);
    return (high >>> 11) * 2 ** 32 + (low >>> 0);
  }

  /** `value` scaled to the interval [0, 1). */
  get fraction(): number {
    return this.value / 2 ** 53;
  }
}

/** Multiplication propagates changes only to higher bits, so the high bits are XORed back into the low ones. */
function mix32(state: number, multiplier: number): number {
  const product = Math.imul(state, multiplier);
  return product ^ (product >>> 15);
}

function finalize32(state: number): number {
  return mix32(mix32(state ^ (state >>> 16), 0x85ebca6b), 0xc2b2ae35);
}
