"""Query parameters that Django Ninja does not handle: filters on metadata, and misspelt names."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from memoryhub.api.middleware import Request
from memoryhub.core import metadata
from memoryhub.core.errors import Invalid
from memoryhub.owners.scope import Scope

METADATA = {
    "in": "query",
    "name": f"{metadata.PARAMETER_PREFIX}KEY",
    "description": "Only what has this value for KEY in its metadata. Give any number of keys.",
    "schema": {"type": "string"},
}
# The calls that take it.
FILTERED = ("list_facts", "list_topics", "search", "search_messages")


def filtered_scope(request: Request) -> Scope:
    return request.scope.within(metadata.from_parameters(request.GET.lists()))


def refusing_unknown(names_of: Callable[[str], list[str]]) -> Callable[[Any], Any]:
    """A decorator for every call. Ignoring a misspelt filter would show what the caller meant to leave out."""

    def decorate(view: Callable[..., object]) -> Callable[..., object]:
        @wraps(view)
        def checked(request: Request, **arguments: object) -> object:
            for name in request.GET:
                is_filter = view.__name__ in FILTERED and name.startswith(metadata.PARAMETER_PREFIX)
                if name != "owner" and not is_filter and name not in (known := names_of(view.__name__)):
                    taken = ", ".join(known) or "none"
                    raise Invalid(f"Unknown query parameter: {name[:100]}. This call takes {taken}.")
            return view(request, **arguments)

        return checked

    return decorate
