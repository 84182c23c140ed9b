"""Python functions as tools. Their signatures give the arguments, and their docstrings the descriptions."""

import asyncio
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string
from pydantic import BaseModel, create_model
from pydantic_core import to_jsonable_python

from memoryhub.core.errors import HubError
from memoryhub.harness.sources.config import Source
from memoryhub.tools.base import Arguments, Tool, ToolContext, ask_by_default


def _tool(source: Source, function: Callable[..., object]) -> Tool:
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[name] = (annotation, default)

    def run(context: ToolContext, arguments: BaseModel) -> object:
        try:
            result = function(**dict(arguments))
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
            return to_jsonable_python(result, fallback=str)
        except Exception as error:
            raise HubError(f"{type(error).__name__}: {error}") from None

    return Tool(
        source.full_name(function.__name__),
        inspect.getdoc(function) or "",
        create_model(function.__name__, __base__=Arguments, **fields),
        run,
        read_only=source.only_reads(function.__name__),
        outside=True,
        consent=ask_by_default,
    )


@cache
def tools(source: Source) -> list[Tool]:
    try:
        return [_tool(source, import_string(path)) for path in source.functions]
    except ImportError as error:
        raise ImproperlyConfigured(f"MEMORYHUB_TOOLS: {source.name}: {error}.") from None
