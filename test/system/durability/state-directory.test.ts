import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createFixture, getUsage, listChildren, model } from "./harness.ts";

async function createUsedFixture() {
  const fixture = await createFixture();
  const gateway = await fixture.startGateway();
  await gateway.unlimited.chat({ model });
  await getUsage(gateway.url, "unlimited");
  return { ...fixture, gateway, manifestPath: join(fixture.stateDir, "databases.txt") };
}

test("a damaged database stops the start, until it is restored or its loss is accepted", async () => {
  const { gateway, startGateway, findDatabase, stateDir, manifestPath } = await createUsedFixture();
  await gateway.stop();
  const damages = [
    ["Ledger", "has no tables", (path) => truncateSync(path)],
    ["Ledger", "is missing", (path) => rmSync(path)],
    ["Control", "is truncated to 8192", (path) => truncateSync(path, 8192)],
    ["KeyShard", "has no SQLite header", (path) => writeFileSync(path, Buffer.alloc(statSync(path).size))],
  ] as const;
  for (const [className, expected, damageFile] of damages) {
    const path = findDatabase(className);
    const backup = readFileSync(path);
    damageFile(path);
    await expect(startGateway()).rejects.toThrow(new RegExp(`${path} .* ${expected}.*\nRestore`));
    writeFileSync(path, backup);
  }
  const restored = await startGateway();
  expect(await getUsage(restored.url, "unlimited")).toMatchObject({ requests: 1 });
  await restored.stop();

  const ledgerPath = findDatabase("Ledger");
  rmSync(ledgerPath);
  writeFileSync(manifestPath, readFileSync(manifestPath, "utf8").replace(relative(stateDir, ledgerPath), ""));
  expect(await getUsage((await startGateway()).url, "unlimited")).toMatchObject({ requests: 0 });
});

test("a state directory without a manifest opens, unless a database is empty", async () => {
  const { gateway, startGateway, findDatabase, manifestPath } = await createUsedFixture();
  await gateway.stop();
  rmSync(manifestPath);
  const upgraded = await startGateway();
  expect(await getUsage(upgraded.url, "unlimited")).toMatchObject({ requests: 1 });
  await upgraded.stop();
  rmSync(manifestPath);
  truncateSync(findDatabase("Ledger"));
  await expect(startGateway()).rejects.toThrow("has no tables");
});

test("a write-ahead log that is deleted after a kill stops the start", async () => {
  const { gateway, startGateway, findDatabase } = await createUsedFixture();
  gateway.kill();
  await gateway.ended;
  rmSync(`${findDatabase("Ledger")}-wal`);
  await expect(startGateway()).rejects.toThrow("has no tables");
});

test("a database that is emptied under a running gateway stops it", async () => {
  const { gateway, startGateway, findDatabase } = await createUsedFixture();
  await gateway.stop();
  const running = await startGateway();
  truncateSync(findDatabase("Ledger"));
  await running.ended;
  expect(running.getFailure()?.message).toMatch(/usage and spend\) shrank from \d+ to 0 bytes/);
});

test("a suspended gateway and an orphaned workerd keep the lock", async () => {
  const { launchServe, startGateway } = await createFixture();
  const serve = launchServe();
  await serve.waitForUrl();
  const children = listChildren(serve.pid);
  const workerd = children.find(({ isWorkerd }) => isWorkerd);
  let isWorkerdKilled = false;
  onTestFinished(() => void (isWorkerdKilled || process.kill(workerd.pid, "SIGKILL")));

  for (const pid of [serve.pid, workerd.pid]) process.kill(pid, "SIGSTOP");
  await expect(startGateway()).rejects.toThrow("another Sluice is using it");

  for (const { pid } of children.filter((child) => child !== workerd)) process.kill(pid, "SIGKILL");
  process.kill(serve.pid, "SIGKILL");
  await serve.exit;
  await expect(startGateway()).rejects.toThrow("another Sluice is using it");

  isWorkerdKilled = process.kill(workerd.pid, "SIGKILL");
  expect((await (await startGateway()).unlimited.chat({ model })).content).toBe("Hello.");
});
