"""A Dynamo worker with no engine. It posts each request to a URL, which responds with the output text."""
import asyncio
import json
import sys
from urllib.request import urlopen

from dynamo.llm import ModelInput, ModelType, WorkerType, register_model
from dynamo.runtime import DistributedRuntime
from tokenizers import Tokenizer

model_directory, name, url = sys.argv[1:]
tokenizer = Tokenizer.from_file(f"{model_directory}/tokenizer.json")


async def generate(request):
    payload = {**request, "prompt": tokenizer.decode(request["token_ids"], skip_special_tokens=False)}
    output = urlopen(url, json.dumps(payload).encode()).read().decode()
    for token in tokenizer.encode(output, add_special_tokens=False).ids:
        yield {"token_ids": [token]}
    yield {"token_ids": [], "finish_reason": "stop"}


async def main():
    runtime = DistributedRuntime(asyncio.get_running_loop(), "file", "tcp")
    endpoint = runtime.endpoint(f"dynamo.{name}.generate")
    model_types = ModelType.Chat | ModelType.Completions
    await register_model(ModelInput.Tokens, model_types, endpoint, model_directory, name, worker_type=WorkerType.Aggregated)
    await endpoint.serve_endpoint(generate)


asyncio.run(main())
