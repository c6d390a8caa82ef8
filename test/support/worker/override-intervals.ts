// An entry point imports this before the Worker, whose modules read INTERVALS as they load.
import { INTERVALS } from "../../../src/runtime/intervals.ts";

// `loadBundle` defines INTERVAL_OVERRIDES.
Object.assign(INTERVALS, globalThis.INTERVAL_OVERRIDES);
