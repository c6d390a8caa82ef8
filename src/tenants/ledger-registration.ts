// Any call creates a Durable Object, so reports cannot probe for ledgers. Each ledger registers itself instead.
import pTimeout from "p-timeout";
import { SINGLETON_NAME } from "../runtime/context.ts";
import { logStoreError } from "../runtime/rpc.ts";

/** What a ledger needs of the control object. */
interface LedgerRegistry extends Rpc.DurableObjectBranded {
  registerLedger(tenantId: string): void;
}

interface RegistrationEnv {
  CONTROL: DurableObjectNamespace<LedgerRegistry>;
}

const REGISTERED_KEY = "registered";
/** Below the 3 s timeout of the ledger's callers, whose first call waits for the registration. */
const TIMEOUT_MS = 1000;
const RETRY_DELAY_MS = 3000;

/** Registers the ledger unless it is registered. After a failure, its alarm handler must call this again. */
export async function registerLedger({ id, storage }: DurableObjectState, env: unknown): Promise<void> {
  if (storage.kv.get(REGISTERED_KEY)) return;
  // Set before the call, so that a crash cannot leave the ledger unregistered with no retry scheduled.
  await storage.setAlarm(Date.now() + RETRY_DELAY_MS);
  try {
    const control = (env as RegistrationEnv).CONTROL.getByName(SINGLETON_NAME);
    await pTimeout(control.registerLedger(id.name as string), { milliseconds: TIMEOUT_MS });
  } catch (error) {
    logStoreError(error);
    return;
  }
  storage.kv.put(REGISTERED_KEY, true);
  await storage.deleteAlarm();
}
