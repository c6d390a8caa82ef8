/** A process's resource usage, from Linux's /proc. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

export interface ProcessStats {
  /** Anonymous resident memory (RssAnon). */
  megabytes: number;
  descriptors: number;
}

export function readProcessStats(pid: number): ProcessStats {
  const [, kilobytes] = /^RssAnon:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8")) ?? [];
  return { megabytes: Number(kilobytes) / 1024, descriptors: readdirSync(`/proc/${pid}/fd`).length };
}

/** Counts the TCP connections, in any state, from the idle process `pid` to the ports of `urls`. */
export function countConnections(pid: number, urls: string[]): number {
  const ports = urls.map((url) => Number(new URL(url).port));
  const descriptorTargets = readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
  const rows = readFileSync(`/proc/${pid}/net/tcp`, "utf8").trim().split("\n").slice(1);
  return rows.filter((row) => {
    const { 2: remote = "", 9: inode } = row.trim().split(/\s+/);
    return ports.includes(Number.parseInt(remote.slice(-4), 16)) && descriptorTargets.includes(`socket:[${inode}]`);
  }).length;
}
