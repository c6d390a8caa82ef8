// The real Worker, with simulated faults between it and its Durable Objects.
import "../worker/override-intervals.ts";
import app from "../../../src/index.ts";
import { addClockRoute } from "../worker/clock-route.ts";
import { createSeededRandom, FAULTS_PATH, type Faults, type StoreCounts } from "./faults.ts";

export * from "../../../src/index.ts";

const random = createSeededRandom(4);
const counts: StoreCounts = {};
let faults: Faults = {};

function incrementCount(name: string) {
  counts[name] = (counts[name] ?? 0) + 1;
}

async function callWithFaults(call: () => Promise<unknown>) {
  let sample = random();
  const [fault] =
    Object.entries(faults).find(([, probability]) => {
      sample -= probability;
      return sample < 0;
    }) ?? [];
  if (!fault) return call();
  incrementCount(fault);
  if (fault === "lose") await call();
  if (fault === "hang") await new Promise(() => {});
  throw Object.assign(new Error(`Simulated store fault: ${fault}`), { overloaded: fault === "overload" });
}

function wrapNamespace(binding: string, namespace) {
  const createMethodGetter =
    (name: string) =>
    (_target: object, method: string) =>
    (...args: unknown[]) => {
      incrementCount(`${binding}.${method}`);
      return callWithFaults(() => namespace.getByName(name)[method](...args));
    };
  return { getByName: (name: string) => new Proxy({}, { get: createMethodGetter(name) }) };
}

export default addClockRoute({
  async fetch(request: Request, env, context) {
    if (request.url.endsWith(FAULTS_PATH)) {
      if (request.method === "PUT") faults = await request.json();
      return Response.json(counts);
    }
    const stores = Object.keys(env)
      .filter((name) => env[name].getByName)
      .map((name) => [name, wrapNamespace(name, env[name])]);
    return app.fetch(request, { ...env, ...Object.fromEntries(stores) }, context);
  },
});
