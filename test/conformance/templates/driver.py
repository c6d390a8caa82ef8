"""Passes each request to `apply_chat_template` as SGLang does, and prints the prompt or the error."""

import json
import sys

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()))


def prepare_message(message, arguments_as_text):
    content = message["content"] or ""
    message["content"] = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    for call in [] if arguments_as_text else message.get("tool_calls", []):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return message


def render_prompt(file, request, variables, argumentsAsText):
    request = json.loads(request)
    with open(file, encoding="utf-8") as template:
        return tokenizer.apply_chat_template(
            [prepare_message(message, argumentsAsText) for message in request["messages"]],
            tools=None if request.get("tool_choice") == "none" else request.get("tools"),
            chat_template=template.read(),
            add_generation_prompt=True,
            tokenize=False,
            **variables,
        )


for line in sys.stdin:
    try:
        print(json.dumps({"prompt": render_prompt(**json.loads(line))}))
    except Exception as error:
        print(json.dumps({"error": f"{type(error).__name__}: {error}"}))
