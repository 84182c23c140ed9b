"""What hosted runs store, and their providers' own part in an erasure."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from memoryhub.erasure.scrubbing import Edit, Place, leaves, lines, whole
from memoryhub.harness import registry, runs
from memoryhub.harness.contract import Erasing
from memoryhub.harness.models import File, FileVersion, HostedSession, Run, StepRecord
from memoryhub.memory.forgetting.sieve import ERASED, Sieve
from memoryhub.memory.models import Message, Session
from memoryhub.owners.scope import Scope, owner_transaction


class _Unfiltered(Place):
    """For rows that are judged piece by piece, since the whole could hide what one piece states."""

    def stating(self, batch: list[Any], sieve: Sieve) -> list[Any]:
        return batch


class _Versions(_Unfiltered):
    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        changed = super().scrubbed(row, sieve)
        return changed and changed | {"size": len(changed["content"])}


class _Files(_Unfiltered):
    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        changed, blank = super().scrubbed(row, sieve), f"erased-{row.pk}"
        if row.path != blank and (sieve is None or sieve.catches([row.path])[0]):
            changed["path"] = blank
        return changed


class _States(Place):
    def scrubbed(self, row: Any, sieve: Sieve | None) -> dict[str, Any]:
        changed = super().scrubbed(row, sieve)
        return changed and changed | {"revision": row.revision + 1}


def _as_it_is(value: Any, sieve: Sieve | None) -> Any:
    return value


RUNS = Place(
    "runs", Run, {"input": leaves, "output": leaves, "reason": whole}, session="hosted__session__key"
)
PLACES = (
    RUNS,
    _States(
        "todos, summaries and tasks",
        HostedSession,
        {"states": leaves, "description": whole, "revision": _as_it_is},
        searched=("states", "description"),
        session="session__key",
    ),
    _Files("file names", File, {"path": _as_it_is, "description": whole}, session="session__key"),
    _Versions("file versions", FileVersion, {"content": lines}, session="file__session__key", batch=10),
)

STEP_RECORDS = "reasoning and briefings"
DELETED = {"harness.StepRecord": ("briefings", "reply")}

HARMLESS = {
    "harness.Agent": (
        "name",
        "description",
        "instructions",
        "model",
        "providers",
        "sources",
        "sub_agents",
        "modes",
    ),
    "harness.FileVersion": ("actor",),
    "harness.HostedSession": ("above",),
    "harness.StepRecord": ("fact_ids",),
    "harness.Run": ("actor", "error", "current", "waiting_for"),
}


def _family(scope: Scope, session: Session | None) -> list[HostedSession]:
    hosted = scope.rows(HostedSession).filter(session=session).first() if session else None
    return runs.family(hosted) if hosted else []


def session_keys(scope: Scope, session: Session | None) -> set[str]:
    """A session's sub-agents were told parts of it, so their sessions go with it."""
    return {session.key, *(each.session.key for each in _family(scope, session))} if session else set()


def step_records(what: Erasing) -> QuerySet[StepRecord]:
    """Reasoning can be encrypted, so no search can clear it. Only a session's erasure leaves other sessions theirs."""
    rows = what.scope.rows(StepRecord)
    if what.sessions and not what.sieve:
        return rows.filter(message__session__key__in=what.sessions)
    return rows


def stop_runs(scope: Scope, session: Session | None) -> None:
    with owner_transaction(scope.owner.id):
        runs.cancel_all(_family(scope, session))


def tell_providers(what: Erasing) -> None:
    """Every installed one, whichever agents use it now."""
    for provider in registry.installed().values():
        provider.erase(what)


def copies_in_runs(scope: Scope, messages: Collection[Message]) -> list[Edit]:
    """A run's input and output are copies of messages of its session."""
    texts = {message.text for message in messages} - {""}
    edits = []
    for run in scope.rows(Run).filter(hosted__session_id__in={message.session_id for message in messages}):
        if columns := {name: ERASED for name in ("input", "output") if getattr(run, name) in texts}:
            edits.append(Edit(RUNS, run.id, columns))
    return edits
