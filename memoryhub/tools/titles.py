"""Taking topics' titles out of the memory tools' earlier calls and results.

The titles to hide are in the form of `fold_case`.
"""

import json
from collections.abc import Collection

from memoryhub.memory import layout
from memoryhub.memory.forgetting.sieve import WITHHELD
from memoryhub.normalize import fold_case
from memoryhub.tools.memory import TOOLS, list_memory_topics, read_memory_topic


def hide_in_arguments(titles: Collection[str], tool_name: str, arguments: object) -> object:
    if not titles or tool_name not in TOOLS or not isinstance(arguments, dict):
        return arguments
    return {name: _hidden(titles, value) for name, value in arguments.items()}


def hide_in_result(titles: Collection[str], tool_name: str, result: str) -> str:
    """Only two tools answer with titles."""
    if titles and tool_name == list_memory_topics.name:
        return _hide_in_listing(titles, result)
    if titles and tool_name == read_memory_topic.name:
        return _hide_heading(titles, result)
    return result


def _hidden(titles: Collection[str], value: object) -> object:
    return WITHHELD if fold_case(str(value)) in titles else value


def _hide_in_listing(titles: Collection[str], result: str) -> str:
    try:
        # A person's remarks may follow the JSON.
        listing, end = json.JSONDecoder().raw_decode(result)
    except ValueError:
        return result  # The call failed, and this is its error.
    if not isinstance(listing, list):
        return result
    for entry in listing:
        if isinstance(entry, dict) and "topic" in entry:
            entry["topic"] = _hidden(titles, entry["topic"])
    return json.dumps(listing, ensure_ascii=False) + result[end:]


def _hide_heading(titles: Collection[str], result: str) -> str:
    headings = {layout.heading(title) for title in titles}
    lines = [layout.heading(WITHHELD) if fold_case(line) in headings else line for line in result.split("\n")]
    return "\n".join(lines)
