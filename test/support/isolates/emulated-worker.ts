// The real Worker, inside an emulation of Cloudflare's production behaviour. emulation.ts describes the settings.
import { AsyncLocalStorage } from "node:async_hooks";
import app, { Control as RealControl, Ledger as RealLedger } from "../../../src/index.ts";
import { SINGLETON_NAME } from "../../../src/runtime/context.ts";
import { EmulatedInvocation } from "./emulated-invocation.ts";
import { EMULATION_PATH, type EmulationRecord, type EmulationSettings } from "./emulation.ts";
import { createSeededRandom } from "./faults.ts";

export { Jury, KeyShard, Metrics } from "../../../src/index.ts";

const WAIT_UNTIL_TIMEOUT_MS = 30_000;
/** The sums of the shortest and of the longest backoffs in workerd's actor-call-retry.c++. */
const MIN_RETRY_DURATION_MS = 3000;
const MAX_RETRY_DURATION_MS = 8500;

const random = createSeededRandom(987_654_321);
const invocations = new AsyncLocalStorage<EmulatedInvocation>();
const record: EmulationRecord = { creations: [], queuedFetchCount: 0, cancelledRequestCount: 0 };
let settings: EmulationSettings = {};

const realFetch = globalThis.fetch;
globalThis.fetch = async (input, init) => {
  const send = () => realFetch(resolveUrl(new URL(input)), init);
  return invocations.getStore()?.limitConnections(send, init?.signal) ?? send();
};

function resolveUrl(url: URL) {
  if (url.hostname === "127.0.0.1") return url;
  const host = settings.hosts?.[url.hostname.replace(/\.$/, "")];
  if (!host) throw new Error(`Emulated DNS failure: ${url.hostname} is not in the setting "hosts".`);
  const isStrictlyPublic = Cloudflare.compatibilityFlags.global_fetch_strictly_public;
  return (isStrictlyPublic ? host.publicUrl : (host.originUrl ?? host.publicUrl)) + url.pathname + url.search;
}

async function callObject(binding: string, name: string, locationHint: string | undefined, call) {
  const { unreachableBindings = [], objectLatencyMs = 0 } = settings;
  if (unreachableBindings.includes(binding)) {
    await scheduler.wait(MIN_RETRY_DURATION_MS + random() * (MAX_RETRY_DURATION_MS - MIN_RETRY_DURATION_MS));
    throw Object.assign(new Error(`Emulated failure: ${binding} is unreachable.`), { retryable: true });
  }
  if (!record.creations.some((creation) => creation.binding === binding && creation.name === name)) {
    const requestPath = invocations.getStore()?.path;
    record.creations.push({ binding, name, locationHint, requestPath, createdAt: Date.now() });
  }
  if (objectLatencyMs === 0) return call();
  await scheduler.wait(objectLatencyMs / 2);
  return Promise.resolve(call()).finally(() => scheduler.wait(objectLatencyMs / 2));
}

function emulateNamespace(binding: string, namespace) {
  const getByName = (name: string, options?: { locationHint?: string }) => {
    const getMethod =
      (_target: object, method: string) =>
      (...args: unknown[]) => {
        const call = () =>
          callObject(binding, name, options?.locationHint, () => namespace.getByName(name, options)[method](...args));
        return invocations.getStore()?.runUnlessCancelled(call) ?? call();
      };
    return new Proxy({}, { get: getMethod });
  };
  return { getByName };
}

function emulateEnv(env) {
  const namespaces = Object.keys(env)
    .filter((binding) => env[binding].getByName)
    .map((binding) => [binding, emulateNamespace(binding, env[binding])]);
  return { ...env, ...Object.fromEntries(namespaces), ...settings.secrets };
}

export class Control extends RealControl {
  constructor(state, env) {
    super(state, emulateEnv(env));
  }

  restart() {
    this.ctx.abort("Emulated deployment");
  }
}

export class Ledger extends RealLedger {
  constructor(state, env) {
    super(state, emulateEnv(env));
  }
}

async function updateSettings(request: Request, env) {
  const previousSecrets = JSON.stringify(settings.secrets);
  settings = await request.json();
  const hostsObjects = new URL(request.url).searchParams.has("objects");
  // The call that aborts an object always rejects.
  if (hostsObjects && JSON.stringify(settings.secrets) !== previousSecrets)
    await Promise.allSettled([env.CONTROL.getByName(SINGLETON_NAME).restart()]);
}

export default {
  async fetch(request: Request, env, context) {
    const { pathname } = new URL(request.url);
    if (pathname === EMULATION_PATH) {
      if (request.method === "PUT") await updateSettings(request, env);
      return Response.json(record);
    }
    const invocation = new EmulatedInvocation(pathname, record);
    const emulatedContext = { waitUntil: (task: Promise<unknown>) => invocation.addTask(task) };
    const response = await invocations.run(invocation, () => app.fetch(request, emulateEnv(env), emulatedContext));
    const { readable, writable } = new TransformStream();
    const responseEnd = Promise.allSettled([response.body?.pipeTo(writable)]);
    const { waitUntilTimeoutMs = WAIT_UNTIL_TIMEOUT_MS } = settings;
    context.waitUntil(responseEnd.then(() => invocation.drainTasks(waitUntilTimeoutMs)));
    return new Response(response.body && readable, response);
  },
};
