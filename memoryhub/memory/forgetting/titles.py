"""The titles of topics that forgetting has emptied.

A title such as "Diabetes" makes no claim, so it passes the sieve. It still gives a forgotten fact away.
"""

from django.db.models import Q

from memoryhub.memory.models import Fact, Status, Topic
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import Scope


def emptied_titles(scope: Scope) -> set[str]:
    """The titles, in the form of `fold_case`."""
    withheld = Q(status__in=[Status.FORGOTTEN, Status.ERASED]) | Q(status=Status.HELD, held_by__gt="")
    in_empty_topics = scope.rows(Fact).filter(withheld, topic__size=0)
    titles = set(map(fold_case, in_empty_topics.values_list("topic__title", flat=True).distinct()))
    if not titles:
        return titles
    # A deleted topic's title may have been taken again.
    in_use = scope.rows(Topic).filter(size__gt=0).values_list("title", flat=True)
    return titles - set(map(fold_case, in_use))
