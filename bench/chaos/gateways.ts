/** The gateways under test, each configured with a primary and a fallback region. */

import { portkey, startPortkey } from "../gateways/portkey.ts";
import { buildSluiceConfig, sluice, startSluice } from "../gateways/sluice.ts";
import type { RunningGateway, Upstream } from "../gateways/target.ts";

export interface FailoverTarget {
  title: string;
  start(primary: Upstream, fallback: Upstream): Promise<RunningGateway>;
}

export const FAILOVER_TARGETS: FailoverTarget[] = [
  {
    title: sluice.title,
    start: (primary, fallback) => startSluice(primary, buildSluiceConfig([primary, fallback], { thinking: true })),
  },
  {
    title: portkey.title,
    start(...regions): Promise<RunningGateway> {
      const targets = regions.map(({ url, apiKey }) => ({
        provider: "openai",
        api_key: apiKey,
        custom_host: `${url}/v1`,
      }));
      // Ignore stderr, where Portkey prints a stack trace for every interrupted stream.
      return startPortkey(
        { "x-portkey-config": JSON.stringify({ strategy: { mode: "fallback" }, targets }) },
        "ignore",
      );
    },
  },
];
