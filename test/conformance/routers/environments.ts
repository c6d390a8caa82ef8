import type { Environment } from "../python.ts";

/** Both routers are written in Rust. Their Python launchers need few of the declared dependencies. */
export const ROUTERS: Environment = {
  name: "routers",
  packages: ["setproctitle==1.3.7", "aiohttp==3.14.5", "orjson==3.13.0", "fastapi==0.170.12", "uvicorn==0.59.0"],
  noDeps: ["smg==1.13.0", "sglang-router==0.3.2"],
};

/** The last release that drops `skip_special_tokens: false`. */
export const LEGACY_SMG: Environment = {
  name: "older-smg",
  packages: ["setproctitle==1.3.7"],
  noDeps: ["smg==1.11.0"],
};

export const DYNAMO: Environment = {
  name: "dynamo",
  packages: `ai-dynamo-runtime==1.6.1 aiohttp==3.14.5 huggingface_hub==2.9.0 msgspec==0.23.0 packaging==26.4
    prometheus-client==0.27.0 PyYAML==6.0.5`.split(/\s+/),
  noDeps: ["ai-dynamo==1.6.1", "tokenizers==0.23.2"],
};
