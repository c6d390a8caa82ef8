import { expect, it } from "vitest";
import { buildRolloutConfig, useAdmin } from "../../support/admin/harness.ts";

const canary = { version: "b", steps: [10, 50] };
const { gateway, requestJson, requestError } = await useAdmin();

/** Each test has a model of its own, named as on Hugging Face. */
function createRolloutClient(name: string) {
  const model = `acme/${name}`;
  const path = `/rollouts/${model}`;
  return {
    model,
    path,
    applyConfig: (overrides: object) => requestJson("PUT", "/config", buildRolloutConfig(model, overrides)),
    getRollout: () => requestJson("GET", path),
    sendCommand: (command: string, body?: object) => requestJson("POST", `${path}/${command}`, body),
    getAuditActions: async () =>
      (await requestJson("GET", "/audit")).items
        .filter(({ target }) => target === model)
        .map(({ action }) => action.replace("rollout.", ""))
        .reverse(),
  };
}

it("rejects a rollout that cannot run, and names the cause", async () => {
  const { model, path, applyConfig } = createRolloutClient("faulty");
  const getConfigError = (overrides: object) => requestError("PUT", "/config", buildRolloutConfig(model, overrides));
  expect(await getConfigError({ canary, shadow: { version: "c" } })).toMatch(/^400 .*shadow: .*not both/);
  expect(await getConfigError({ canary: { version: "a" } })).toMatch(
    /^400 .*canary.version: "a" is already the stable/,
  );
  expect(await getConfigError({ shadow: { version: "bb" } })).toMatch(/^400 .*shadow.version: .*nearest is "b"/);
  await applyConfig({});
  expect(await requestError("GET", path)).toMatch(/^404/);
  expect(await requestError("POST", `${path}/start`)).toMatch(/^400 .*give a `canary`/);
  expect(await requestError("POST", `${path}/start`, { canary: { version: "z" } })).toMatch(/^400 body.canary.version/);
  expect(await requestError("POST", "/rollouts/constructor/start", { canary })).toMatch(/^404/);
});

it("pauses, resumes, promotes, rolls back and starts again, auditing each change once", async () => {
  const { model, path, applyConfig, getRollout, sendCommand, getAuditActions } = createRolloutClient("pause");
  await applyConfig({ canary });
  const { id } = await getRollout();
  expect(await requestJson("GET", `/rollouts/${encodeURIComponent(model)}`)).toMatchObject({
    id,
    version: "b",
    percent: 10,
  });
  expect(await requestError("POST", `${path}/start`)).toMatch(/^409/);
  await sendCommand("pause");
  expect(await sendCommand("pause")).toMatchObject({ state: "paused", percent: 10 });
  expect(await sendCommand("resume")).toMatchObject({ state: "running", percent: 10 });
  expect(await sendCommand("promote")).toMatchObject({ state: "promoted", percent: 100 });
  expect(await requestError("POST", `${path}/pause`)).toMatch(/^409/);
  expect(await sendCommand("rollback")).toMatchObject({ state: "rolled-back", percent: 0 });
  expect(await requestError("POST", `${path}/promote`)).toMatch(/^409/);
  expect(await sendCommand("start")).toMatchObject({
    state: "running",
    percent: 10,
    id: expect.not.stringMatching(id),
  });
  expect(await getAuditActions()).toEqual(["start", "pause", "resume", "promote", "rollback", "start"]);
  expect((await requestJson("GET", "/rollouts")).items).toContainEqual(
    expect.objectContaining({ model, state: "running" }),
  );
});

it("keeps a rollout's final state, and a rollout that the API started, through applies and restarts", async () => {
  const { model, path, applyConfig, getRollout, sendCommand } = createRolloutClient("kept");
  await applyConfig({ canary });
  await sendCommand("rollback");
  await applyConfig({});
  await applyConfig({ canary: { ...canary, stepSeconds: 5 } });
  await gateway.restart(buildRolloutConfig(model, { canary }));
  expect(await getRollout()).toMatchObject({ state: "rolled-back" });
  const { id } = await sendCommand("start", { shadow: { version: "c" } });
  await gateway.restart(buildRolloutConfig(model, { canary, aliases: ["edited"] }));
  expect(await getRollout()).toMatchObject({ id, state: "running", version: "c", percent: 5 });
  expect(await requestError("POST", `${path}/promote`)).toMatch(/^409 A shadow/);
});

it("reconciles a rollout with config changes", async () => {
  const { applyConfig, getRollout, getAuditActions } = createRolloutClient("edited");
  await applyConfig({ canary });
  const { id } = await getRollout();
  await applyConfig({ canary: { ...canary, steps: [1, 10, 20] } });
  expect(await getRollout()).toMatchObject({ id, percent: 10 });
  await applyConfig({ canary: { ...canary, steps: [1, 5, 20] } });
  expect(await getRollout()).toMatchObject({ id, percent: 5 });
  await applyConfig({ canary: { version: "c" } });
  await applyConfig({});
  expect(await getRollout()).toMatchObject({ state: "rolled-back", version: "c" });
  await applyConfig({ canary: { version: "c" } });
  await applyConfig({ stable: "c" });
  expect(await getRollout()).toMatchObject({ state: "promoted" });
  expect(await getAuditActions()).toEqual(["start", "replan", "rollback", "start", "rollback", "start", "promote"]);
});

it("rejects a config that would implicitly undo a promotion", async () => {
  const { model, path, applyConfig, getRollout, sendCommand } = createRolloutClient("promoted");
  await applyConfig({ canary });
  await sendCommand("promote");
  await applyConfig({});
  expect(await getRollout()).toMatchObject({ state: "promoted" });
  const withoutPromotedVersion = { versions: { a: { family: "kimi-k3", clusters: ["eu"] } } };
  for (const overrides of [{ canary: { version: "c" } }, withoutPromotedVersion])
    expect(await requestError("PUT", "/config", buildRolloutConfig(model, overrides))).toMatch(
      /^400 .*stable: "b" was promoted/,
    );
  expect(await requestError("POST", `${path}/start`, { canary: { version: "c" } })).toMatch(/^409 "b" was promoted/);
  await applyConfig({ stable: "b" });
  expect(await requestError("POST", `${path}/rollback`)).toMatch(/^409 .*Set `stable`/);
  await applyConfig({ stable: "b", canary: { version: "c" } });
  expect(await getRollout()).toMatchObject({ state: "running", stable: "b", version: "c" });
});

it("marks a promotion as retired once its version is `stable`, and suggests the model after a typo", async () => {
  const { model, path, applyConfig, getRollout, sendCommand } = createRolloutClient("retired");
  await applyConfig({ canary });
  expect((await sendCommand("promote")).isRetired).toBeUndefined();
  await applyConfig({ stable: "b" });
  expect(await getRollout()).toMatchObject({ state: "promoted", isRetired: true });
  expect(await requestError("POST", `${path}/rollback`)).toMatch(/^409/);
  expect(await requestError("GET", `${path}x`)).toContain(`"${model}"`);
});
