// Runs inside workerd.
import { CLOCK_PATH } from "./clock.ts";

const getRealTime = Date.now;
let clockOffsetMs = 0;
Date.now = () => getRealTime() + clockOffsetMs;

/** Adds the route that `advanceClock` calls. */
export function addClockRoute(worker) {
  return {
    fetch(request: Request, env, context) {
      if (!request.url.includes(CLOCK_PATH)) return worker.fetch(request, env, context);
      clockOffsetMs += Number(new URL(request.url).searchParams.get("advanceMs"));
      return new Response(null, { status: 204 });
    },
  };
}
