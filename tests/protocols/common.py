import hashlib
import json
import re
import uuid

ROOT_COMBINATORS = ("oneOf", "allOf", "anyOf")
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
DEFAULT_REASONING = "Thinking it over."


class Refusal(Exception):
    def __init__(self, message, *, status=400, kind="invalid_request_error", code=None, body=None):
        super().__init__(message)
        self.status = status
        self.body = body or {"type": "error", "error": {"type": kind, "code": code, "message": message}}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def encoded(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def text_of(content):
    """The text of a content that is a string, a list of parts or null."""
    if isinstance(content, list):
        return "\n\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def chat_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": encoded(arguments)}}


def sealed(reasoning, *bound_to):
    """A signature. Like a real one it holds the whole reasoning, where no search for words finds it."""
    digest = hashlib.sha256(json.dumps([reasoning, *bound_to], sort_keys=True).encode()).hexdigest()
    return f"{reasoning.encode().hex()}.{digest[:16]}"


def unsealed(signature):
    try:
        return bytes.fromhex(signature.partition(".")[0]).decode()
    except ValueError:
        return ""


def is_intact(signature, *bound_to):
    return signature == sealed(unsealed(signature), *bound_to)


def unpaired_calls(messages):
    """The ids of the calls whose results do not follow them directly, and of the results that answer no call."""
    due, unpaired = [], []
    for message in messages:
        if message["role"] != "tool":
            unpaired += due
            due = [call["id"] for call in message.get("tool_calls") or ()]
        elif message["tool_call_id"] in due:
            due.remove(message["tool_call_id"])
        else:
            unpaired.append(message["tool_call_id"])
    return unpaired + due


def check_openai_tool(tool, place):
    """openai/types/shared_params/function_definition.py has the rule on names. Bug reports quote the other error."""
    if not TOOL_NAME.fullmatch(tool["name"]):
        raise Refusal(f"Invalid '{place}.name': string does not match pattern.")
    schema = tool.get("parameters") or {"type": "object"}
    if schema.get("type") != "object" or any(key in schema for key in (*ROOT_COMBINATORS, "enum", "not")):
        raise Refusal(
            f"Invalid schema for function '{tool['name']}': schema must have type 'object' and not have "
            "'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
        )
