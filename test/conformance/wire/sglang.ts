/**
 * SGLang itself, on a CPU: its HTTP server, tokenizer manager, scheduler, prefix cache, grammar backend, sampler and
 * detokenizer. Unless `weights` is `"real"`, the model is untrained and a script raises one token's logit at each step.
 */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { CACHE_DIRECTORY, type Environment, ensureEnvironment, runCommand } from "../python.ts";

export const SGLANG_VERSION = "1.0.1";
/** The oldest release that the docs list. It predates incremental frames. */
export const OLDEST_SGLANG_VERSION = "0.5.9";
export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
export const CONTEXT_LENGTH = 16_384;

export const SGLANG: Environment = {
  name: "torch",
  conda: ["python=3.12", "pytorch-cpu=2.13.0", "torchvision=0.28.0", "pip"],
  packages: `transformers==5.19.0 tokenizers==0.23.2 apache-tvm-ffi==0.1.11 aiohttp==3.14.5 fastapi==0.170.12
    uvicorn==0.59.0 uvloop==0.24.0 msgspec==0.23.0 orjson==3.13.0 openai==2.8.0 openai-harmony==0.0.4
    partial_json_parser==0.2.1.1.post7 prometheus-client==0.27.0 psutil==7.2.2 pybase64==1.6.1 pydantic==2.14.4
    python-multipart==0.0.38 pyzmq==27.3.0 requests==2.34.2 setproctitle==1.3.8 tiktoken==0.14.0 xxhash==4.1.0
    zstandard==0.26.0 einops==0.8.2 jsonschema==4.26.0 dill==0.4.1 sentencepiece==0.2.3 IPython==9.19.1
    soundfile==0.13.1 meteorjson==3.13.0 blake3==1.0.12`.split(/\s+/),
  noDeps: [
    `sglang==${SGLANG_VERSION}`,
    "xgrammar==0.2.9",
    "compressed-tensors==0.18.0",
    "triton==3.9.0",
    "gguf==0.19.0",
    "loguru==0.8.0",
  ],
};

const OLDEST_SGLANG: Environment = {
  ...SGLANG,
  name: "torch-older",
  noDeps: SGLANG.noDeps?.map((pin) => (pin.startsWith("sglang==") ? `sglang==${OLDEST_SGLANG_VERSION}` : pin)),
};

const CONTROL_TOKENS = [
  ...["begin▁of▁sentence", "end▁of▁sentence", "User", "Assistant"].map((name) => `<｜${name}｜>`),
  ...["｜DSML｜", "<think>", "</think>"],
  ...["open", "close", "sep", "end_of_msg"].map((name) => `<|${name}|>`),
];

/** The vocabulary is as large as Kimi K3's, so that its stop token's id is in range. */
const TINY_MODEL_CONFIG = {
  num_hidden_layers: 1,
  hidden_size: 16,
  intermediate_size: 32,
  head_dim: 16,
  num_attention_heads: 1,
  num_key_value_heads: 1,
  vocab_size: 163_840,
  max_position_embeddings: 32_768,
};

/** A request as it reached the scheduler. */
export interface SchedulerRequest {
  prompt: string;
  promptTokens: number;
  specialTokens: string[];
  /** SGLang's `SamplingParams`, with its defaults filled in. */
  sampling: Record<string, unknown>;
  /** Tokens sampled so far. */
  sent: number;
}

/** The text whose tokens get the highest logits. A grammar or a token limit still takes precedence. */
export interface MockOutput {
  output: string;
  tokenMs?: number;
}

export interface Sglang {
  url: string;
  script: (call: SchedulerRequest) => MockOutput;
  /** Oldest first. Empty with real weights. */
  calls: SchedulerRequest[];
  close(): Promise<void>;
}

export interface SglangOptions {
  /** More launch flags. A scripted model's context is `CONTEXT_LENGTH` tokens unless they override it. */
  flags?: string[];
  weights?: "scripted" | "real";
  useOldestRelease?: boolean;
}

const CPU_FLAGS = `--device cpu --dtype float32 --attention-backend torch_native --disable-overlap-schedule
  --host 127.0.0.1 --max-total-tokens 32768 --skip-server-warmup`.split(/\s+/);

export async function startSglang({
  flags = [],
  weights = "scripted",
  useOldestRelease: older,
}: SglangOptions = {}): Promise<Sglang> {
  const interpreter = await ensureEnvironment(older ? OLDEST_SGLANG : SGLANG);
  const model = await ensureCheckpoint(interpreter, weights);
  const port = await findFreePort();
  const sglang: Sglang = { url: `http://127.0.0.1:${port}`, script: () => ({ output: "Hello." }), calls: [], close };
  const scriptServer = createScriptServer(sglang);
  const scriptEnv = weights === "scripted" && {
    SCRIPT_SERVER_URL: `http://127.0.0.1:${await listenOnFreePort(scriptServer)}`,
  };
  const args = [join(import.meta.dirname, "server.py"), "--model-path", model, "--port", `${port}`];
  if (scriptEnv) args.push("--context-length", `${CONTEXT_LENGTH}`);
  const env = { ...process.env, OMP_NUM_THREADS: "1", TORCHDYNAMO_DISABLE: "1", ...scriptEnv };
  const child = spawn(interpreter, [...args, ...CPU_FLAGS, ...flags], { env, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      log = (log + data).slice(-6000);
    });
  }

  async function close(): Promise<void> {
    // Child processes exit with the server. After any other signal, shutdown takes a minute.
    child.kill("SIGKILL");
    await exited;
    scriptServer.close();
    scriptServer.closeAllConnections();
  }

  // SGLang logs that it is ready shortly before it listens.
  while (!log.includes("ready to roll") || !log.includes("Uvicorn running")) {
    if (child.exitCode !== null || child.signalCode !== null) {
      await close();
      throw new Error(`SGLang did not start:\n${log}`);
    }
    await sleep(100);
  }
  child.once("exit", () => child.killed || console.error(`SGLang exited unexpectedly:\n${log}`));
  return sglang;
}

/** `server.py` posts to `/begin` once per request for its output, and to `/step` before each token. */
function createScriptServer(sglang: Sglang): Server {
  const running = new Map<string, { call: SchedulerRequest; output: MockOutput }>();
  return createServer(async (request, response) => {
    const { rid, ...schedulerRequest } = (await json(request)) as SchedulerRequest & { rid: string };
    if (request.url === "/begin") {
      const call = { ...schedulerRequest, sent: 0 };
      sglang.calls.push(call);
      running.set(rid, { call, output: sglang.script(call) });
    }
    const { call, output } = running.get(rid) as { call: SchedulerRequest; output: MockOutput };
    if (request.url === "/step") {
      call.sent++;
      if (output.tokenMs) await sleep(output.tokenMs);
    }
    response.end(JSON.stringify(request.url === "/begin" ? output : {}));
  });
}

async function ensureCheckpoint(interpreter: string, weights: "scripted" | "real"): Promise<string> {
  const spec = {
    source: MODEL,
    controls: CONTROL_TOKENS,
    ...(weights === "scripted" && { config: TINY_MODEL_CONFIG }),
  };
  const directory = join(
    CACHE_DIRECTORY,
    `${weights}-${createHash("sha256").update(JSON.stringify(spec)).digest("hex").slice(0, 8)}`,
  );
  if (!existsSync(join(directory, "tokenizer.json"))) {
    await runCommand(interpreter, [join(import.meta.dirname, "checkpoint.py")], {
      input: JSON.stringify({ ...spec, directory }),
    });
  }
  return directory;
}

async function listenOnFreePort(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

export async function findFreePort(): Promise<number> {
  const server = createServer();
  const port = await listenOnFreePort(server);
  await once(server.close(), "close");
  return port;
}
