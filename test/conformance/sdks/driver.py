"""Runs a tool turn with a Python SDK, and replays the first response as an application would."""

import json
import sys

import anthropic
import openai
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

TOOL = {"name": "get_weather", "description": "The weather in a city."}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}


def run_chat(url, key, model, stream, question, result):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0).chat.completions
    messages = [{"role": "user", "content": question}]
    tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]

    def send_request():
        request = dict(model=model, messages=messages, tools=tools, reasoning_effort="high")
        if not stream:
            return api.create(**request)
        with api.stream(**request, stream_options={"include_usage": True}) as events:
            return events.get_final_completion()

    first = send_request().choices[0].message
    calls = first.tool_calls
    messages += [first, *({"role": "tool", "tool_call_id": call.id, "content": result} for call in calls)]
    last = send_request()
    tool_uses = [[call.function.name, json.loads(call.function.arguments)] for call in calls]
    return tool_uses, last.choices[0].message.content, last.usage.prompt_tokens


def run_responses(url, key, model, stream, question, result):
    api = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0).responses
    items = [{"role": "user", "content": question}]
    tools = [{"type": "function", **TOOL, "parameters": SCHEMA}]

    def send_request():
        request = dict(model=model, input=items, tools=tools, reasoning={"effort": "high"})
        if not stream:
            return api.create(**request)
        with api.stream(**request) as events:
            return events.get_final_response()

    first = send_request().output
    calls = [item for item in first if item.type == "function_call"]
    items += [*first, *({"type": "function_call_output", "call_id": call.call_id, "output": result} for call in calls)]
    last = send_request()
    return [[call.name, json.loads(call.arguments)] for call in calls], last.output_text, last.usage.input_tokens


def run_messages(url, key, model, stream, question, result):
    api = anthropic.Anthropic(base_url=url, api_key=key, max_retries=0).messages
    history = [{"role": "user", "content": question}]
    tools = [{**TOOL, "input_schema": SCHEMA}]

    def send_request():
        request = dict(model=model, messages=history, tools=tools, max_tokens=4096, thinking={"type": "adaptive"})
        if not stream:
            return api.create(**request)
        with api.stream(**request) as events:
            return events.get_final_message()

    first = send_request().content
    calls = [block for block in first if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": result} for call in calls]
    history += [{"role": "assistant", "content": first}, {"role": "user", "content": results}]
    last = send_request()
    answer = "".join(block.text for block in last.content if block.type == "text")
    return [[call.name, call.input] for call in calls], answer, last.usage.input_tokens


def run_langchain(llm, stream, question, result):
    bound = llm.bind_tools([{**TOOL, "parameters": SCHEMA}])
    history = [HumanMessage(question)]

    def send_request():
        if not stream:
            return bound.invoke(history)
        head, *rest = bound.stream(history)
        return sum(rest, head)

    first = send_request()
    history += [first, *(ToolMessage(result, tool_call_id=call["id"]) for call in first.tool_calls)]
    last = send_request()
    return [[call["name"], call["args"]] for call in first.tool_calls], last.text, last.usage_metadata["input_tokens"]


def run_langchain_chat(url, key, model, **turn):
    options = dict(reasoning_effort="high", stream_usage=True)
    return run_langchain(ChatOpenAI(base_url=f"{url}/v1", api_key=key, model=model, max_retries=0, **options), **turn)


def run_langchain_responses(url, key, model, **turn):
    options = dict(use_responses_api=True, reasoning={"effort": "high"})
    return run_langchain(ChatOpenAI(base_url=f"{url}/v1", api_key=key, model=model, max_retries=0, **options), **turn)


def run_langchain_messages(url, key, model, **turn):
    options = dict(thinking={"type": "adaptive"})
    return run_langchain(ChatAnthropic(base_url=url, api_key=key, model=model, max_retries=0, **options), **turn)


CLIENTS = {
    client.__name__: client
    for client in (run_chat, run_responses, run_messages, run_langchain_chat, run_langchain_responses, run_langchain_messages)
}

for line in sys.stdin:
    case = json.loads(line)
    try:
        calls, answer, prompt_tokens = CLIENTS[case.pop("client")](**case)
        print(json.dumps({"calls": calls, "answer": answer, "promptTokens": prompt_tokens}))
    except Exception as error:
        print(json.dumps({"error": repr(error)}))
