"""A project's notes, each with a stamp that changes whenever a folder may have to change its file."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core.digests import keyed
from memoryhub.memory import queries
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import RECALLED, Fact
from memoryhub.memory.revisions import current_revision
from memoryhub.notes import names
from memoryhub.notes.models import Note
from memoryhub.owners.scope import Can, Scope


@dataclass
class Listed:
    id: str
    path: str
    stamp: str


def notes_of(scope: Scope, project: str) -> list[Listed]:
    """The notes whose files exist. This takes the same few queries for any number of them."""
    scope.require(Can.RECALL)
    sweeping.finish(scope)
    rows = scope.rows(Note).filter(project=names.valid_project(project), topic__gone="")
    rows = rows.filter(Q(deleted=False) | Q(topic__size__gt=0))
    found = stamped(scope, rows)
    sieve = Sieve.of(scope)
    for listed in found:
        listed.path = names.shown_path(listed.id, listed.path, sieve)
    return found


def stamped(scope: Scope, notes: QuerySet[Note]) -> list[Listed]:
    topic_ids = notes.values("topic_id")
    # A rejection and the passing of a date change what a file holds, but make no new version of its topic.
    unversioned = defaultdict(list)
    waiting = scope.rows(Hunk).filter(
        proposal__topic__in=topic_ids, proposal__status=Proposal.Status.OPEN, decision=None
    )
    for topic_id, hunk_id in waiting.order_by("id").values_list("proposal__topic_id", "id"):
        unversioned[topic_id].append(hunk_id)
    out_of_date = Fact.objects.filter(
        ~queries.true_at(timezone.now()), topic__in=topic_ids, status__in=RECALLED
    )
    for topic_id, facts in out_of_date.values_list("topic_id").annotate(Count("id")):
        unversioned[topic_id].append(str(facts))
    revision = current_revision(scope)
    # Lines are withheld in doubt while the models load, and must come back afterwards.
    is_unsure = bool(revision.tombstones_changed) and local_models() is None
    forgetting = (revision.of_forgetting, is_unsure)
    columns = ("id", "owner_id", "path", "revision", "topic_id", "topic__version")
    found = []
    for row in scope.checked(notes.order_by("path").values_list(*columns, named=True)):
        state = repr((row.revision, row.topic_id, row.topic__version, unversioned[row.topic_id], forgetting))
        found.append(Listed(row.id, row.path, keyed(scope.owner.secret, state)[:16]))
    return found
