import { onTestFinished } from "vitest";
import { type SimulatorOptions, startSimulator } from "../../../src/simulator/simulator.ts";

/** A simulator for the current test, and a plain HTTP client for it. */
export async function startTestSimulator(options: Partial<SimulatorOptions> = {}, registerCleanup = onTestFinished) {
  const simulator = await startSimulator({ family: "deepseek-v4", frames: "incremental", ...options });
  registerCleanup(() => simulator.close());

  const get = (path: string, headers = {}) => fetch(simulator.url + path, { headers });
  const post = (path: string, body: object, signal?: AbortSignal) =>
    fetch(simulator.url + path, { method: "POST", body: JSON.stringify(body), signal });
  const stream = (body: object = {}, signal?: AbortSignal) =>
    post("/generate", { text: "Hi", stream: true, ...body }, signal);
  const frames = async (body: object = {}) => readFrames(await stream(body));
  return { simulator, get, post, stream, frames };
}

export async function readFrames(response: Response) {
  const events = (await response.text()).split("\n\n").filter((event) => event.startsWith("data: {"));
  return events.map((event) => JSON.parse(event.slice("data: ".length)));
}

export async function readJsonBody(response: Promise<Response>) {
  return JSON.parse(await (await response).text());
}
