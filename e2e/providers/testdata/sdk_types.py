"""Checks request bodies against the types in OpenAI's and Anthropic's own SDKs.

Each line of stdin is {"api": ..., "body": ...}. Each line of stdout lists that body's faults, as JSON.
The types are walked here because pydantic checks an Iterable only when it is read, and lets unknown keys pass.
"""

import functools
import json
import sys
import types
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Union

from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from typing_extensions import NotRequired, Required, get_args, get_origin, get_type_hints, is_typeddict

REQUESTS = {
    "anthropic": message_create_params.MessageCreateParamsStreaming,
    "chat_completions": completion_create_params.CompletionCreateParamsStreaming,
    "responses": response_create_params.ResponseCreateParamsStreaming,
}


@functools.cache
def fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def faults(value: Any, kind: Any, path: str) -> list[str]:
    origin, args = get_origin(kind), get_args(kind)
    wrong = [f"{path}: {value!r:.60} is not {kind!r:.120}"]
    if kind in (Any, object):
        return []
    if origin in (Required, NotRequired, Annotated):
        return faults(value, args[0], path)
    if origin in (Union, types.UnionType):
        # Of the alternatives, report the one that got furthest.
        found = [faults(value, arg, path) for arg in args]
        return max(found, key=lambda f: min(line.index(":") for line in f)) if all(found) else []
    if origin is Literal:
        return [] if value in args else wrong
    if origin is None and not is_typeddict(kind):
        return [] if type(value) is kind or (kind is float and type(value) is int) else wrong
    if origin not in (None, dict, Mapping):
        if not isinstance(value, list):
            return wrong
        return [f for i, item in enumerate(value) for f in faults(item, args[0], f"{path}.{i}")]
    if not isinstance(value, dict):
        return wrong
    if origin is not None:
        return [f for key, item in value.items() for f in faults(item, args[1], f"{path}.{key}")]
    known = fields(kind)
    out = [f"{path}.{key}: missing" for key in known if get_origin(known[key]) is Required and key not in value]
    for key, item in value.items():
        out += faults(item, known[key], f"{path}.{key}") if key in known else [f"{path}.{key}: unknown"]
    return out


for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps(faults(request["body"], REQUESTS[request["api"]], "body")))
