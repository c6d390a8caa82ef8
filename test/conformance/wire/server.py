"""SGLang's own server on a CPU. If SCRIPT_SERVER_URL is set, that server selects the top token at each step."""
import importlib.machinery
import importlib.metadata
import json
import multiprocessing
import os
import sys
import types
import urllib.request
from unittest.mock import MagicMock


class MockKernelFinder:
    """Release 0.5.9 imports its GPU kernels even on a CPU, where none is called."""

    def find_spec(self, name, path, target=None):
        if name.split(".")[0] == "sgl_kernel":
            return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return MagicMock(__spec__=spec, __path__=[], __name__=spec.name, __file__=__file__)

    def exec_module(self, module):
        pass


if importlib.metadata.version("sglang") == "0.5.9":
    sys.meta_path.append(MockKernelFinder())
    import xgrammar
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammar

    # That release cannot apply a grammar on a CPU.
    XGrammarGrammar.apply_vocab_mask_cpu = staticmethod(xgrammar.apply_token_bitmask_inplace)

import torch
from sglang.srt.entrypoints.http_server import launch_server
from sglang.srt.layers import sampler
from sglang.srt.managers.tp_worker import TpModelWorker
from sglang.srt.model_executor.model_runner import ModelRunner
from sglang.srt.server_args import prepare_server_args

# Imported on a plain CPU, but never called: the rotary embedding runs in PyTorch.
sys.modules["vllm._custom_ops"] = types.SimpleNamespace(rotary_embedding=None)


def hash_seeds(seeds, positions, columns):
    """Replaces the hash of seeded sampling, which is in `sgl_kernel`. It is deterministic, but not the same hash."""
    generators = (torch.Generator().manual_seed(hash(key)) for key in zip(seeds.tolist(), positions.tolist()))
    return torch.stack([torch.randint(1 << 32, columns.shape, generator=rng) for rng in generators]).to(torch.uint32)


sampler.murmur_hash32 = hash_seeds
original_forward, original_sample = TpModelWorker.forward_batch_generation, ModelRunner.sample
batch_requests = []


def post_to_script_server(path, body):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(os.environ["SCRIPT_SERVER_URL"] + path, json.dumps(body, default=list).encode()) as response:
        return json.load(response)


def fetch_script_ids(req, tokenizer):
    ids = list(req.origin_input_ids)
    params = req.sampling_params
    script = post_to_script_server("/begin", {
        "rid": req.rid,
        "prompt": tokenizer.decode(ids),
        "promptTokens": len(ids),
        "specialTokens": [tokenizer.decode([id]) for id in ids if id in tokenizer.added_tokens_decoder],
        "sampling": {key: getattr(params, key) for key in getattr(params, "__struct_fields__", None) or vars(params)},
    })
    return tokenizer.encode(script["output"], add_special_tokens=False)


def forward_batch(worker, batch, *args, **kwargs):
    batch_requests[:] = [(req, worker.tokenizer) for req in batch.reqs]
    return original_forward(worker, batch, *args, **kwargs)


def sample_scripted(runner, output, *args, **kwargs):
    for row, (req, tokenizer) in enumerate(batch_requests):
        if not hasattr(req, "script"):
            req.script = fetch_script_ids(req, tokenizer)
        index = len(req.output_ids)
        post_to_script_server("/step", {"rid": req.rid})
        output.next_token_logits[row, req.script[index] if index < len(req.script) else tokenizer.eos_token_id] += 60
    return original_sample(runner, output, *args, **kwargs)


if "SCRIPT_SERVER_URL" in os.environ:
    TpModelWorker.forward_batch_generation, ModelRunner.sample = forward_batch, sample_scripted

# Forked children keep the patches above, and need not import everything again.
multiprocessing.set_start_method("fork")
multiprocessing.set_start_method = lambda *args, **kwargs: None
launch_server(prepare_server_args(sys.argv[1:]))
