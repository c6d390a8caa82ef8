"""Feeds each output to SGLang's reasoning and tool-call detectors, in the order in which its chat server does."""

import json
import sys

from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser


def parse_non_streaming(reasoning_parser, call_parser, tokens):
    reasoning, content = reasoning_parser.parse_non_stream("".join(tokens))
    parsed_calls = []
    if call_parser and call_parser.has_tool_call(content):
        content, parsed_calls = call_parser.parse_non_stream(content)
    return reasoning or "", content or "", [[call.name, call.parameters] for call in parsed_calls]


def parse_streaming(reasoning_parser, call_parser, tokens):
    steps = [reasoning_parser.parse_stream_chunk(token) for token in tokens] + [reasoning_parser.parse_stream_end()]
    texts = [text for _, text in steps if text]
    if call_parser:
        results = [call_parser.parse_stream_chunk(text) for text in texts] + [call_parser.parse_stream_end()]
    else:
        results = [(text, []) for text in texts]
    parsed_calls = {}
    for _, deltas in results:
        for delta in deltas:
            call = parsed_calls.setdefault(delta.tool_index, ["", ""])
            call[0] += delta.name or ""
            call[1] += delta.parameters or ""
    reasoning = "".join(text or "" for text, _ in steps)
    content = "".join(text or "" for text, _ in results)
    return reasoning, content, list(parsed_calls.values())


def parse_output(request):
    tools = [Tool(**tool) for tool in request["tools"]]
    reasoning_parser = ReasoningParser(
        request["reasoning"], request["stream"], request["thinking"], tool_call_parser_active=bool(tools)
    )
    call_parser = FunctionCallParser(tools, request["calls"]) if tools else None
    parse = parse_streaming if request["stream"] else parse_non_streaming
    reasoning, content, parsed_calls = parse(reasoning_parser, call_parser, request["tokens"])
    return {"reasoning": reasoning, "content": content, "calls": parsed_calls}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(parse_output(json.loads(line))))
