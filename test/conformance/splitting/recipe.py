"""Feeds each output, token by token, to SGLang's wrapper of DeepSeek's own parser."""

import importlib.metadata
import json
import sys
import types
from pathlib import Path

# The package's own __init__ would need torch. These modules do not depend on it.
sys.modules["sglang"] = types.ModuleType("sglang")
sys.modules["sglang"].__path__ = [str(importlib.metadata.distribution("sglang").locate_file("sglang"))]
sys.path.append(str(Path(__file__).parent.parent / "prompts"))

from byte_tokenizer import tokenizer
from sglang.srt.parser.deepseek_recipe_output import DeepSeekRecipeOutputParser, RecipeOutputDelta, whole_tool_calls
from sglang.srt.parser.deepseek_recipe_renderer import DeepSeekRecipe

for line in sys.stdin:
    request = json.loads(line)
    recipe = DeepSeekRecipe(request["recipe"], tokenizer)
    stage = recipe.parse_start(thinking=request["thinking"])
    parser = DeepSeekRecipeOutputParser(recipe, thinking_stage=stage, parse_tool_calls=bool(request["tools"]))
    output = RecipeOutputDelta()
    for token in recipe.encode_text("".join(request["tokens"])):
        output = output.merge(parser.feed([token]))
    output = output.merge(parser.finish([], {"type": request["finish"]}))
    calls = [[call.name, call.arguments] for call in whole_tool_calls(output)]
    print(json.dumps({"reasoning": output.reasoning, "content": output.content, "calls": calls}))
