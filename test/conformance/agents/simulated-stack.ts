import { type Simulator, startSimulator } from "../../../src/simulator/simulator.ts";
import { withGateway } from "../wire/gateway.ts";

export interface SimulatedStack {
  /** The gateway's origin. */
  url: string;
  key: string;
  cluster: Simulator;
}

/** Runs `action` with the Worker on workerd in front of a simulator. The model name is `family`. */
export async function withSimulator<Result>(
  family: string,
  action: (stack: SimulatedStack) => Promise<Result>,
): Promise<Result> {
  const cluster = await startSimulator({ family });
  try {
    return await withGateway({ url: cluster.url, transport: "generate" }, ({ baseURL, apiKey }) =>
      action({ url: new URL(baseURL).origin, key: apiKey, cluster }),
    );
  } finally {
    await cluster.close();
  }
}
