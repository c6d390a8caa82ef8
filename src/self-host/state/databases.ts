// workerd opens a missing or empty SQLite file as a new Durable Object, so only the launcher can notice the loss.
import {
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { LaunchError } from "../launch-error.ts";

const MANIFEST_FILE = "databases.txt";
const DATABASE_NAME = /^[0-9a-f]{64}\.sqlite$/;
/** By Durable Object class, which is also the name of its directory. */
const CONTENTS_BY_CLASS: Record<string, string> = {
  Control: "the config, tenants, keys and audit log",
  Jury: "a rollout's analysis",
  KeyShard: "API keys",
  Ledger: "a tenant's usage and spend",
  Metrics: "metrics",
};

/** https://www.sqlite.org/fileformat.html#the_database_header */
const HEADER = { bytes: 100, magic: "SQLite format 3\0", pageSizeOffset: 16, pageCountOffset: 28 };

/** The database files that a state directory is known to have had. Paths are relative to that directory. */
export class DatabaseManifest {
  readonly #stateDir: string;
  readonly #manifestPath: string;
  /** The size of each file when it was last checked. SQLite files do not shrink. */
  readonly #sizes = new Map<string, number>();
  #savedCount: number | undefined;

  /** Throws if a database is missing or damaged. workerd must not be running. */
  constructor(stateDir: string) {
    this.#stateDir = stateDir;
    this.#manifestPath = join(stateDir, MANIFEST_FILE);
    const hasManifest = existsSync(this.#manifestPath);
    const listed = new Set(hasManifest ? readFileSync(this.#manifestPath, "utf8").match(/\S+/g) : []);
    this.#assertIntact([...new Set([...listed, ...this.#listDatabases()])], (path) =>
      // A kill or a full disk can interrupt the creation of a database, before the manifest lists it.
      findDamage(join(stateDir, path), { allowNoTables: hasManifest && !listed.has(path) }),
    );
    this.addNewDatabases();
  }

  /** Throws if a database was deleted or truncated since the last call. workerd may be running. */
  assertNoneShrank(): void {
    this.#assertIntact([...this.#sizes.keys()], (path) => {
      const previousSize = this.#sizes.get(path) as number;
      const size = getSize(join(this.#stateDir, path));
      if (size === undefined) return "is missing";
      if (size < previousSize) return `shrank from ${previousSize} to ${size} bytes`;
      this.#sizes.set(path, size);
      return undefined;
    });
  }

  addNewDatabases(): void {
    for (const path of this.#listDatabases().filter((path) => !this.#sizes.has(path))) {
      const fullPath = join(this.#stateDir, path);
      if (!findDamage(fullPath)) this.#sizes.set(path, statSync(fullPath).size);
    }
    if (this.#savedCount === this.#sizes.size) return;
    const temporaryPath = `${this.#manifestPath}.tmp`;
    writeFileSync(temporaryPath, [...this.#sizes.keys()].map((path) => `${path}\n`).join(""));
    renameSync(temporaryPath, this.#manifestPath);
    this.#savedCount = this.#sizes.size;
  }

  #listDatabases(): string[] {
    return Object.keys(CONTENTS_BY_CLASS)
      .filter((className) => existsSync(join(this.#stateDir, className)))
      .flatMap((className) =>
        readdirSync(join(this.#stateDir, className))
          .filter((name) => DATABASE_NAME.test(name))
          .map((name) => `${className}/${name}`),
      );
  }

  #assertIntact(paths: string[], describeDamage: (path: string) => string | undefined): void {
    const problems = paths.flatMap((path) => {
      const damage = describeDamage(path);
      const contents = CONTENTS_BY_CLASS[path.split("/")[0] as string];
      return damage ? [`  ${join(this.#stateDir, path)} (${contents}) ${damage}.`] : [];
    });
    if (problems.length === 0) return;
    throw new LaunchError(
      [
        "The state directory is damaged:",
        ...problems,
        "Restore the directory from a backup, or start on an empty one and run `sluice import`.",
        `To accept the loss instead, delete each file, its -wal and -shm files, and its line in ${this.#manifestPath}.`,
      ].join("\n"),
    );
  }
}

function findDamage(path: string, { allowNoTables = false } = {}): string | undefined {
  const noTablesDamage = allowNoTables ? undefined : "has no tables";
  const size = getSize(path);
  if (size === undefined) return "is missing";
  // After a kill, the write-ahead log has pages that the main file lacks.
  const hasWal = Boolean(getSize(`${path}-wal`));
  if (size === 0) return hasWal ? "is empty" : noTablesDamage;
  const header = readHeader(path);
  if (!header.toString("latin1").startsWith(HEADER.magic)) return "has no SQLite header";
  const pageSize = header.readUInt16BE(HEADER.pageSizeOffset);
  const pageCount = header.readUInt32BE(HEADER.pageCountOffset);
  const expectedSize = Math.max(HEADER.bytes, pageSize * (hasWal ? 1 : pageCount));
  if (size < expectedSize) return `is truncated to ${size} of ${expectedSize} bytes`;
  return hasWal || pageCount > 1 ? undefined : noTablesDamage;
}

function getSize(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

function readHeader(path: string): Buffer {
  const header = Buffer.alloc(HEADER.bytes);
  const fd = openSync(path, "r");
  try {
    readSync(fd, header);
    return header;
  } finally {
    closeSync(fd);
  }
}
