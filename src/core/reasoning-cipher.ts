import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";

/** Identifies the format, and distinguishes this gateway's ciphertexts from another provider's without decryption. */
const PREFIX = "sluice1.";
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export function generateEncryptionKey(): string {
  return randomBytes(32).toString("base64");
}

/**
 * Encrypts reasoning with AES-GCM, so that a client can return it in later turns but cannot read or modify it, and
 * another tenant cannot use it.
 */
export class ReasoningCipher {
  readonly #masterKey: string;
  readonly #tenantId: string;
  readonly #onDecrypt: (() => void) | undefined;
  #tenantKey: Buffer | undefined;

  /** `onDecrypt` runs before each decryption, and may throw to prevent it. */
  constructor(masterKey: string, tenantId: string, onDecrypt?: () => void) {
    this.#onDecrypt = onDecrypt;
    this.#masterKey = masterKey;
    this.#tenantId = tenantId;
  }

  encrypt(text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#key, nonce);
    const payload = Buffer.concat([nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
    return PREFIX + payload.toString("base64url");
  }

  /** Returns undefined unless `ciphertext` is unmodified and was encrypted for this tenant. */
  decrypt(ciphertext: string | null | undefined): string | undefined {
    if (!ciphertext?.startsWith(PREFIX)) return undefined;
    this.#onDecrypt?.();
    const bytes = Buffer.from(ciphertext.slice(PREFIX.length), "base64url");
    if (bytes.length < NONCE_BYTES + TAG_BYTES) return undefined;
    const decipher = createDecipheriv(CIPHER, this.#key, bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    const text = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)).toString();
    try {
      decipher.final();
      return text;
    } catch {
      return undefined;
    }
  }

  /** The tenant's derived key. One key for each tenant also keeps each far below GCM's limit on random nonces. */
  get #key(): Buffer {
    this.#tenantKey ??= createHmac("sha256", this.#masterKey).update(this.#tenantId).digest();
    return this.#tenantKey;
  }
}
