import { useEffect, useState } from "preact/hooks";
import { useApi } from "./admin-client.ts";

export interface AsyncData<Value> {
  /** The last successfully loaded value. It is kept when a refresh fails. */
  value?: Value;
  error?: string;
  isLoading: boolean;
  reload(): void;
}

type LoadResult<Value> = Pick<AsyncData<Value>, "value" | "error"> & { cacheKey?: string; reloadCount?: number };

/**
 * Calls `load` whenever `cacheKey` changes, and polls `refreshIntervalMs` after each result while the tab is visible.
 */
export function useAsyncData<Value>(
  cacheKey: string,
  load: (signal: AbortSignal) => Promise<Value>,
  refreshIntervalMs?: number,
): AsyncData<Value> {
  const [result, setResult] = useState<LoadResult<Value>>({});
  const [reloadCount, setReloadCount] = useState(0);
  const reload = (): void => setReloadCount((previous) => previous + 1);

  useEffect(() => {
    const controller = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const storeResult = (update: LoadResult<Value>): void => {
      if (controller.signal.aborted) return;
      setResult((previous) => ({
        value: previous.cacheKey === cacheKey ? previous.value : undefined,
        ...update,
        cacheKey,
        reloadCount,
      }));
      // A hidden tab does not run animation frames, which pauses polling.
      if (refreshIntervalMs) timer = setTimeout(() => requestAnimationFrame(reload), refreshIntervalMs);
    };
    load(controller.signal).then(
      (value) => storeResult({ value }),
      (error: Error) => storeResult({ error: error.message }),
    );
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [cacheKey, reloadCount]);

  if (result.cacheKey !== cacheKey) return { isLoading: true, reload };
  return { value: result.value, error: result.error, isLoading: result.reloadCount !== reloadCount, reload };
}

export function useFetch<Body>(route: string, refreshIntervalMs?: number): AsyncData<Body> {
  const api = useApi();
  return useAsyncData(route, (signal) => api.fetchJson<Body>(route, signal), refreshIntervalMs);
}
