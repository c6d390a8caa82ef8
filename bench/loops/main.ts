// Runs the loop detector on real files, and lists those in which it detects a loop.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { LoopDetector } from "../../src/validation/loop-detector.ts";

/** About 16,000 tokens. A longer file counts as several responses. */
const MAX_RESPONSE_LENGTH = 65_536;
/** Shorter text cannot trigger the detector, so including it would understate the false positive rate. */
const MIN_RESPONSE_LENGTH = 2048;
const TOKEN = /.{1,4}/gs;

function* readTextFiles(directory: string): Iterable<[path: string, text: string]> {
  for (const entry of readdirSync(directory, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const path = join(entry.parentPath, entry.name);
    const bytes = path.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path);
    if (!bytes.includes(0) && isUtf8(bytes)) yield [path, bytes.toString()];
  }
}

/** Splits the files in `directory` into responses, and skips those whose hash is in `seenHashes`. */
function* readUniqueResponses(directory: string, seenHashes: Set<string>): Iterable<[path: string, response: string]> {
  for (const [path, text] of readTextFiles(directory)) {
    for (let index = 0; index + MIN_RESPONSE_LENGTH <= text.length; index += MAX_RESPONSE_LENGTH) {
      const response = text.slice(index, index + MAX_RESPONSE_LENGTH);
      const hash = createHash("sha256").update(response).digest("base64");
      if (!seenHashes.has(hash)) yield [path, response];
      seenHashes.add(hash);
    }
  }
}

function measureDirectory(directory: string, seenHashes: Set<string>): void {
  let [responseCount, detectionCount, characters, ms] = [0, 0, 0, 0];
  for (const [path, response] of readUniqueResponses(directory, seenHashes)) {
    const tokens = response.match(TOKEN) ?? [];
    const detector = new LoopDetector();
    const start = performance.now();
    const index = tokens.findIndex((token) => detector.push(token));
    ms += performance.now() - start;
    responseCount++;
    characters += response.length;
    if (index < 0) continue;
    detectionCount++;
    console.log(`  ${path}: ${JSON.stringify(tokens.slice(index - 12, index).join(""))}`);
  }
  const [size, nsPerCharacter] = [characters / 1e6, (ms * 1e6) / characters].map((value) => value.toFixed(1));
  console.log(
    `${directory}: ${detectionCount} detections in ${responseCount} responses, ${size} million characters, ${nsPerCharacter} ns each`,
  );
}

const directories = process.argv.slice(2);
if (directories.length === 0) {
  console.error("Usage: npm run bench:loops -- DIRECTORY...");
  process.exitCode = 2;
}
const seenHashes = new Set<string>();
for (const directory of directories) measureDirectory(directory, seenHashes);
