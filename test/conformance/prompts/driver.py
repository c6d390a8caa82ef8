"""Reads requests, each a JSON string that contains JSON, and prints the encoder's prompt or error for each."""

import functools
import importlib.metadata
import json
import runpy
import sys

import deepseek_recipe
from byte_tokenizer import tokenizer

load_module = functools.cache(runpy.run_path)


@functools.cache
def load_sglang_file(path):
    # Importing the package would need torch. These files do not depend on it.
    return load_module(str(importlib.metadata.distribution("sglang").locate_file(f"sglang/srt/{path}")))


@functools.cache
def get_sglang_renderer(spec):
    return load_sglang_file("parser/deepseek_recipe_renderer.py")["DeepSeekRecipe"](spec, tokenizer)


def render_recipe(spec, body):
    tokens = deepseek_recipe.SpecialTokens(image="<｜deepseek_image｜>")
    options = deepseek_recipe.ConversionOptions(default_thinking_mode=False).with_special_tokens(tokens)
    encoding = {"dsv4": deepseek_recipe.DeepseekV4Encoding, "dsv41": deepseek_recipe.DeepseekV41Encoding}[spec]
    conversation = deepseek_recipe.ChatCompletionRequest(body).convert(options).conversation
    rendered = encoding().with_special_tokens(tokens).render_conversation(conversation)
    return {"prompt": rendered.prompt, "images": [image.url or image.data_url for image in rendered.image_sources]}


def render_sglang_recipe(spec, body, budget):
    images = []
    ids = get_sglang_renderer(spec).encode(body, effort_budget=budget, image_urls=images)
    return {"prompt": tokenizer.decode(ids, skip_special_tokens=False), "images": images}


def render_sglang_copy(file, options):
    return {"prompt": load_sglang_file(f"entrypoints/openai/{file}.py")["encode_messages"](**options)}


def render_kimi_k3(path, options):
    return {"prompt": "".join(segment.text for segment in load_module(path)["build_chat_segments"](**options))}


for line in sys.stdin:
    request = json.loads(json.loads(line))
    encoder = globals()[request.pop("encoder")]
    try:
        response = encoder(**request)
    except Exception as error:
        response = {"error": str(getattr(error, "body", error))}
    print(json.dumps(response))
