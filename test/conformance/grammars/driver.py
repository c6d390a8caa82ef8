"""Compiles a structural tag with xgrammar, matches texts against it, and samples random tokens under its masks."""

import json
import random
import sys
import time
import types

import numpy
import tvm_ffi  # noqa: F401 (it must look for torch before the stub is installed)


class StubModule(types.ModuleType):
    """xgrammar imports torch and transformers for masking logits and loading tokenizers. Neither is used here."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {"__init__": lambda *args, **options: None})


sys.modules.update({name: StubModule(name) for name in ("torch", "transformers")})
import xgrammar  # noqa: E402


def accepts_text(grammar, text):
    matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
    return matcher.accept_string(text) and matcher.is_terminated()


def run_random_walk(grammar, tokens, weights, seed, max_steps):
    """The text up to the stop token, which is the last of `tokens`, or None if the walk did not reach it."""
    matcher, choose, text = xgrammar.GrammarMatcher(grammar), random.Random(seed).choices, ""
    mask = numpy.zeros((1, (len(tokens) + 31) // 32), numpy.int32)
    for _ in range(max_steps):
        matcher.fill_next_token_bitmask(mask)
        allowed = numpy.flatnonzero(numpy.unpackbits(mask.view(numpy.uint8), count=len(tokens), bitorder="little"))
        if len(allowed) == 0:
            return None
        [token] = choose(allowed.tolist(), weights[allowed].tolist())
        if not matcher.accept_token(token):
            return None
        if matcher.is_terminated():
            return text
        text += tokens[token]
    return None


def handle_request(grammar, vocabulary, texts, seeds, maxSteps):
    tokens, weights = zip(*vocabulary)
    info = xgrammar.TokenizerInfo(list(tokens), stop_token_ids=[len(tokens) - 1])
    started = time.process_time()
    try:
        compiled = xgrammar.GrammarCompiler(info, max_threads=1).compile_structural_tag(grammar)
    except RuntimeError as error:
        return {"error": str(error), "accepted": [], "walks": []}
    return {
        "compileMs": (time.process_time() - started) * 1000,
        "accepted": [accepts_text(compiled, text) for text in texts],
        "walks": [run_random_walk(compiled, tokens, numpy.array(weights), seed, maxSteps) for seed in seeds],
    }


for line in sys.stdin:
    print(json.dumps(handle_request(**json.loads(line))), flush=True)
