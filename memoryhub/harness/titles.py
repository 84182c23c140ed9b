"""A title such as "Diabetes" claims nothing, so it passes the sieve, and still gives a forgotten fact away.

Agents are not shown a topic that forgetting has emptied. This takes its title out of their earlier calls too.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from django.db.models import Q

from memoryhub.memory.models import Fact, Status, Topic
from memoryhub.memory.sieve import WITHHELD
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import Scope
from memoryhub.tools.memory import TOOLS

# Where the memory tools' results have a title: in a list of topics, and above a topic's facts.
_TITLE = re.compile(r'(?<="topic": )(?P<json>"(?:[^"\\\n]|\\["\\])*")|(?<=\n# ).+')


def emptied(scope: Scope) -> set[str]:
    reached = Q(status__in=[Status.FORGOTTEN, Status.ERASED]) | Q(status=Status.HELD, held_by__gt="")
    gone = scope.rows(Fact).filter(reached, topic__size=0)
    titles = set(map(fold_case, gone.values_list("topic__title", flat=True).distinct()))
    # A deleted topic's title may have been taken again.
    used = scope.rows(Topic).filter(size__gt=0).values_list("title", flat=True) if titles else ()
    return titles - set(map(fold_case, used))


def without_in_call(titles: Collection[str], name: str, arguments: Any) -> Any:
    if not titles or name not in TOOLS or not isinstance(arguments, dict):
        return arguments
    return {key: WITHHELD if fold_case(str(value)) in titles else value for key, value in arguments.items()}


def without_in_result(titles: Collection[str], name: str, text: str) -> str:
    def hidden(found: re.Match[str]) -> str:
        if fold_case(json.loads(found[0], strict=False) if found["json"] else found[0]) not in titles:
            return found[0]
        return json.dumps(WITHHELD) if found["json"] else WITHHELD

    return _TITLE.sub(hidden, text) if titles and name in TOOLS else text
