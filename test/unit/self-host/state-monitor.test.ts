import { expect, onTestFinished, test, vi } from "vitest";
import { StateMonitor } from "../../../src/self-host/state/monitor.ts";

test("a slow scan of the databases is repeated less often, while writes are probed at every check", async () => {
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const controller = new AbortController();
  const events: string[] = [];
  const state = {
    databases: {
      assertNoneShrank() {
        events.push("scan");
        now += 100;
      },
      addNewDatabases() {},
    },
    journal: { log: { stat: async () => ({ size: 0 }) } },
    async probeWrite() {
      events.push("probe");
      now += 1500;
      if (now > 4500) controller.abort();
    },
  };
  await new StateMonitor(state, undefined, () => {}).run(controller.signal);
  expect(events).toEqual(["scan", "probe", "probe", "scan", "probe"]);
});
