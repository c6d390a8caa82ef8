import { beforeEach, expect } from "vitest";
import type { MockResponse, RecordedCall } from "../../../src/simulator/simulator.ts";
import { type StackSpec, useStack } from "../stack.ts";

export const buildUserMessage = (content: unknown) => ({ messages: [{ role: "user", content }] });

/** "Hello." satisfies no response format, so under a grammar it is truncated output, which is not validated. */
export const mockHelloResponse = ({ sampling }: RecordedCall): MockResponse => ({
  output: "Hello.",
  end: sampling.structural_tag ? "length" : "stop",
});

/** A stack whose clusters respond "Hello." until a test mocks them, with query helpers for chat tests. */
export async function useChat<Model extends string, Name extends string = never>(spec: StackSpec<Model, Name>) {
  const stack = await useStack(spec);
  const { user, clusters } = stack;
  beforeEach(() => {
    for (const model in clusters) {
      clusters[model].script = mockHelloResponse;
      clusters[model].calls.length = 0;
    }
  });

  return {
    ...stack,

    /** Sends `request`, and returns the call that the model's cluster received. */
    async getUpstreamCall(model: Model, request: object = {}, client = user) {
      await client.complete({ model, ...request });
      return clusters[model].lastCall;
    },

    /** Returns the response for the raw `output`, and asserts that streaming and non-streaming results are equal. */
    async getResultForOutput(model: Model, output: string | string[], request: object = {}, client = user) {
      clusters[model].script = () => ({ output });
      const result = await client.chat({ model, ...request });
      expect(await client.stream({ model, ...request })).toEqual(result);
      return result;
    },

    /** Returns `error.param`, and asserts that the status is 400 and that the cluster was not called. */
    async getRejectedParam(model: Model, request: object, client = user) {
      const previousCallCount = clusters[model].calls.length;
      const { status, param } = await readError(client.post({ model, ...request }));
      expect([status, clusters[model].calls.length]).toEqual([400, previousCallCount]);
      return param;
    },
  };
}

export async function readError(pending: Promise<Response>) {
  const response = await pending;
  const { error } = (await response.json()) as { error?: { message: string; param: string; code: string } };
  expect(response.headers.get("x-request-id")).toMatch(/^req_/);
  return { status: response.status, retryAfter: response.headers.get("retry-after"), ...error };
}
