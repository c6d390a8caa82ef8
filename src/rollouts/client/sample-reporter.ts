import type { LiveRollout } from "../../config/snapshot.ts";
import { BatchQueue } from "../../runtime/batch-queue.ts";
import type { WorkerContext } from "../../runtime/context.ts";
import type { Jury } from "../rollout-analysis.ts";
import { bufferSamples, type SampleBuffer } from "./sample-buffer.ts";
import type { RequestSample } from "./samples.ts";

export interface RolloutBindings {
  /** One for each rollout, named by its id. */
  JURIES: DurableObjectNamespace<Jury>;
}

export interface SampleSource {
  rollout: LiveRollout;
  modelId: string;
  tenantId: string;
  affinityKey: number;
  /** Called once for each batch. */
  listActiveTenants(): string[];
}

/** Sends an isolate's samples to each rollout's analyzer, without delaying responses. */
export class SampleReporter {
  readonly queue = new BatchQueue<RolloutBindings, { buffer?: SampleBuffer }>({
    flushIntervalMs: 2000,
    createPayload: () => ({}),
    send: async (env, _destination, { id, payload: { buffer } }) =>
      buffer && env.JURIES.getByName(buffer.batch.rolloutId).addSamples(id, buffer.batch),
  });

  reportSamples(context: WorkerContext<RolloutBindings>, source: SampleSource, samples: RequestSample[]): void {
    if (samples.length === 0) return;
    const { rollout, modelId: model, tenantId, affinityKey } = source;
    const { id: rolloutId, percent } = rollout;
    const { payload } = this.queue.getOpenBatch(context, `${rolloutId} ${percent}`);
    payload.buffer ??= {
      batch: { model, rolloutId, percent, samples: [], activeTenants: source.listActiveTenants() },
      sampleCounts: new Map(),
    };
    const labelled = samples.map((sample) => ({ conversation: affinityKey, tenant: tenantId, ...sample }));
    bufferSamples(payload.buffer, tenantId, labelled);
  }
}
