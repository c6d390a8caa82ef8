import type { RolloutBindings } from "../rollouts/client/sample-reporter.ts";
import type { KeyBindings } from "../tenants/client/key-cache.ts";

/** The bindings that the control object uses. It also reads the secrets that the config names. */
export interface ControlEnv extends KeyBindings, RolloutBindings, Record<string, unknown> {
  /** Set when self-hosted. */
  SLUICE_LAUNCH_KEY?: string;
}
