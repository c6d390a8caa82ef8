import type { Control } from "../control/control.ts";
import type { MutationName, OperationInput, OperationOutput, QueryName, RpcResult } from "../control/operations.ts";
import { GatewayError } from "../core/errors.ts";
import type { Env, SnapshotStore } from "../gateway/env.ts";
import { invalidateCaches } from "../gateway/isolate.ts";
import { SINGLETON_NAME } from "../runtime/context.ts";
import { logStoreError } from "../runtime/rpc.ts";

/** Calls the control object on behalf of one actor. */
export class ControlClient {
  /** True if a mutation was committed but has not yet reached every key shard. */
  isPending = false;
  readonly #control: Pick<Control, "query" | "mutate">;
  readonly #actor: string;

  constructor(env: Env, actor: string) {
    // `Env` types this binding as `SnapshotStore`, the subset of `Control` that requests use.
    this.#control = env.CONTROL.getByName(SINGLETON_NAME) as unknown as Control satisfies SnapshotStore;
    this.#actor = actor;
  }

  query<Name extends QueryName>(name: Name, input: OperationInput<Name>): Promise<OperationOutput<Name>> {
    return this.#unwrapResult(this.#control.query(name, input as never));
  }

  mutate<Name extends MutationName>(name: Name, input: OperationInput<Name>): Promise<OperationOutput<Name>> {
    return this.#unwrapResult<OperationOutput<Name>>(this.#control.mutate(name, input as never, this.#actor)).finally(
      invalidateCaches,
    );
  }

  async #unwrapResult<Value>(call: RpcResult | Promise<RpcResult>): Promise<Value> {
    const result = await Promise.resolve(call).catch((error: unknown) => {
      logStoreError(error);
      throw new GatewayError(
        "unavailable",
        "The control object failed. Check the audit log to see whether the change was committed.",
      );
    });
    if ("error" in result) throw new GatewayError(result.error.kind, result.error.message);
    this.isPending ||= result.isPending === true;
    return result.value as Value;
  }
}
