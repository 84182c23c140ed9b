"""The context for an agent that works in one project."""

from memoryhub.core import limits
from memoryhub.memory import contexts, layout, recall
from memoryhub.memory.models import Recall
from memoryhub.memory.traces import recording
from memoryhub.notes import names
from memoryhub.owners.scope import Scope

FACTS_SHOWN = 10
# Other projects' facts are taken out after the search, so it looks further.
FACTS_SEARCHED = 200


def context(
    scope: Scope, project: str, query: str, *, budget: int = contexts.BUDGET, session: str = ""
) -> contexts.Context:
    """The best matches among this project's notes and the facts that belong to no project."""
    names.valid_project(project)
    limits.checked(query, "query", limits.QUERY)
    contexts.check_budget(budget)
    hits = recall.search(scope, query, limit=FACTS_SEARCHED, noted=False)
    foreign = names.foreign_topics(scope, project)
    own = (hit for hit in hits if hit.fact.topic_id not in foreign)
    facts = [hit.fact for hit in recall.without_padding(own)]
    text, shown = layout.fit(facts[:FACTS_SHOWN], [], 0, budget)
    given = [fact for fact in facts if fact.id in shown]
    recording.note(scope, Recall.Kind.CONTEXT, session, given, recall.scores_of(hits))
    return contexts.Context(text, shown)
