// The real Worker, with an adjustable clock and intervals.
import "./override-intervals.ts";
import app from "../../../src/index.ts";
import { addClockRoute } from "./clock-route.ts";

export * from "../../../src/index.ts";

export default addClockRoute(app);
