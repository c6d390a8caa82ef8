import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmdirSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mockPausedStream } from "../../support/mock-responses.ts";
import { createFixture, getHealthStatus, getUsage, listChildren, model, POLL_OPTIONS } from "./harness.ts";

test.each([
  ["SIGHUP", "the launcher"],
  ["SIGKILL", "the launcher"],
  ["SIGKILL", "workerd"],
  ["SIGKILL", "all processes"],
])("each completed response is billed once after %s to %s", async (signal, target) => {
  const fixture = await createFixture();
  const serve = fixture.launchServe();
  const url = await serve.waitForUrl();
  const children = listChildren(serve.pid);
  const { unlimited, limited } = fixture.createClients(url);
  await unlimited.chat({ model });
  // Flushes the batch, so that the journal has entries that the ledger has too.
  const { nanoUsd } = await getUsage(url, "unlimited");
  await serve.waitForOutput(/("event":"request")/);
  expect(serve.getStdout()).toContain('"event":"request"');
  await Promise.all([unlimited, limited].flatMap((client) => [client.chat({ model }), client.stream({ model })]));

  for (const { pid, isWorkerd } of children) {
    if (target === "all processes" || (target === "workerd" && isWorkerd)) process.kill(pid, signal);
  }
  if (target !== "workerd") process.kill(serve.pid, signal);
  const { code } = await serve.exit;
  expect(code === 0).toBe(signal === "SIGHUP");

  const next = await fixture.startGateway();
  expect(await getUsage(next.url, "unlimited")).toMatchObject({
    requests: 3,
    nanoUsd: expect.toSatisfy((total) => total > nanoUsd),
  });
  expect(await getUsage(next.url, "limited")).toMatchObject({ requests: 2 });
});

test("compaction under load loses no usage", async () => {
  const fixture = await createFixture();
  const gateway = await fixture.startGateway();
  const logPath = join(fixture.stateDir, "journal/log");
  await gateway.limited.chat({ model });
  appendFileSync(logPath, "\n".repeat(5_000_000));
  let requestCount = 0;
  const sendUntilCompacted = async () => {
    for (; statSync(logPath).size > 5_000_000; requestCount++) await gateway.unlimited.chat({ model });
  };
  await Promise.all([sendUntilCompacted(), sendUntilCompacted(), sendUntilCompacted()]);
  gateway.kill();
  await gateway.ended;

  const next = await fixture.startGateway();
  expect(await getUsage(next.url, "unlimited")).toMatchObject({ requests: requestCount });
  expect(await getUsage(next.url, "limited")).toMatchObject({ requests: 1 });
});

// The full disk is simulated: a file size limit fails the launcher's writes, and the test discards workerd's appends.
test.runIf(process.platform === "linux")("a full disk stops new requests, and loses no usage", async () => {
  const fixture = await createFixture();
  const serve = fixture.launchServe();
  const url = await serve.waitForUrl();
  const setFileSizeLimit = (limit) => execFileSync("prlimit", [`--pid=${serve.pid}`, `--fsize=${limit}:`]);
  const { unlimited } = fixture.createClients(url);
  const resume = mockPausedStream(fixture.cluster, "Hello", ", world.");
  const started = Promise.withResolvers();
  const openStream = unlimited.stream({ model }, started.resolve);
  await started.promise;

  // A checkpoint of 256 KiB fits, as it does on a full disk because it is preallocated.
  setFileSizeLimit(256 * 1024);
  await expect.poll(() => getHealthStatus(url), POLL_OPTIONS).toBe(503);
  await serve.waitForOutput(/("state-unwritable".*EFBIG)/);
  await expect(unlimited.chat({ model })).rejects.toThrow(/HTTP 503.*storage is full/);
  resume();
  expect(await openStream).toMatchObject({ content: "Hello, world." });
  truncateSync(join(fixture.stateDir, "journal/log"));

  setFileSizeLimit("unlimited");
  await expect.poll(() => getHealthStatus(url), POLL_OPTIONS).toBe(200);
  process.kill(serve.pid, "SIGKILL");
  await serve.exit;
  expect(await getUsage((await fixture.startGateway()).url, "unlimited")).toMatchObject({ requests: 1 });
});

test("serve exits 1 if a ledger cannot be written, and the next start bills the usage", async () => {
  const fixture = await createFixture();
  const first = await fixture.startGateway();
  await first.unlimited.chat({ model });
  await first.stop();
  // SQLite cannot create its write-ahead log where a directory is.
  const walPath = `${fixture.findDatabase("Ledger")}-wal`;
  const serve = fixture.launchServe();
  const { unlimited } = fixture.createClients(await serve.waitForUrl());
  mkdirSync(walPath);
  await unlimited.chat({ model });
  process.kill(serve.pid, "SIGTERM");
  expect(await serve.exit).toEqual({ code: 1, output: expect.stringContaining("will be billed at the next start") });

  await expect(fixture.startGateway()).rejects.toThrow(/could not be replayed: Ledger.*tenant "unlimited"/);
  rmdirSync(walPath);
  expect(await getUsage((await fixture.startGateway()).url, "unlimited")).toMatchObject({ requests: 2 });
});
