import type { Sample, SampleBatch } from "../sample.ts";

const MAX_BATCH_SAMPLES = 5000;

/** One isolate's samples of one rollout at one traffic percentage, until the next flush. */
export interface SampleBuffer {
  batch: SampleBatch;
  sampleCounts: Map<string, number>;
}

/**
 * Adds the samples of one request, or drops them whatever their arm or result. A tenant may hold as many samples as
 * the batch has free capacity, so it fills at most half of what the other tenants leave.
 */
export function bufferSamples({ batch, sampleCounts }: SampleBuffer, tenantId: string, samples: Sample[]): void {
  const tenantSampleCount = sampleCounts.get(tenantId) ?? 0;
  if (tenantSampleCount >= MAX_BATCH_SAMPLES - batch.samples.length) return;
  sampleCounts.set(tenantId, tenantSampleCount + samples.length);
  batch.samples.push(...samples);
}
