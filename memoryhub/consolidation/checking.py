"""The fidelity check: what a hunk would lose or invent."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.consolidation.snapshot import Snapshot
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue, report
from memoryhub.meaning import fidelity
from memoryhub.memory import sections
from memoryhub.memory.model_loader import local_models, models_for_job
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Actor, Scope

JOB = "consolidation.check"
TEXTS_IN_A_REQUEST = 100
HUNKS_AT_ONCE = 10


def flag(snapshot: Snapshot, hunks: Sequence[Hunk], *, among: Sequence[Hunk]) -> None:
    """Set these hunks' flags. Only facts in no hunk of `among` may vouch for one, so no choice hides a loss."""
    touched = {side["id"] for hunk in among for side in hunk.old}
    # A fact vouches only within its own section, since another heading can reverse what it means.
    # It must also have the same metadata, or a filter would hide it from those who lose the other.
    metadata_digests = {fact.id: fact.metadata_digest for fact in snapshot.facts}
    by_section = defaultdict(list)
    for fact in snapshot.active:
        if fact.id not in touched:
            by_section[tuple(fact.section), fact.metadata_digest].append(fact)

    @cache
    def checker_for(section: tuple[str, ...] | None, marks: str = "") -> fidelity.Checker:
        unchanged = [] if section is None else by_section[section, marks]
        return fidelity.Checker(
            snapshot.models, [fact.text for fact in unchanged], snapshot.vectors(unchanged)
        )

    for hunk in hunks:
        section = _shared_section(hunk)
        marks = metadata_digests.get(hunk.old[0]["id"], "") if hunk.old else ""
        if hunk.kind == Hunk.Kind.SUMMARY:
            # A summary leaves things out by nature; it only must not invent.
            facts = snapshot.active
            found = fidelity.check(
                snapshot.models,
                [],
                hunk.texts,
                [sections.stated(f.section, f.text) for f in facts],
                snapshot.vectors(facts),
            )
        elif section is None:
            found = checker_for(None).check(_stated(hunk.old), _stated(hunk.after))
        else:
            found = checker_for(section, marks).check([side["text"] for side in hunk.old], hunk.texts)
        for side, flags in zip([*hunk.old, *hunk.after], [*found.before, *found.after], strict=True):
            side["flags"] = list(flags)
            side.pop("heirs", None)
            if hunk.kind == Hunk.Kind.DROP and not hunk.after and not flags and section is not None:
                heirs = checker_for(section, marks).standing_in(side["text"])
                side["heirs"] = [by_section[section, marks][at].id for at in heirs]


def _shared_section(hunk: Hunk) -> tuple[str, ...] | None:
    """The section that all of a hunk's texts stand in, or None if they stand in several."""
    found = {tuple(side.get("section", ())) for side in (*hunk.old, *hunk.after)}
    return found.pop() if len(found) == 1 else None


def _stated(sides: list[dict[str, Any]]) -> list[str]:
    return [sections.stated(side.get("section", []), side["text"]) for side in sides]


def recheck(scope: Scope, proposal: Proposal, hunks: Sequence[Hunk]) -> None:
    if hunks:
        flag(Snapshot.of(scope, proposal.topic, local_models()), hunks, among=reading.waiting(proposal))


def refresh_flags(scope: Scope, proposal: Proposal, *, accepting: Collection[str] = ()) -> bool:
    """A fact that vouched for a hunk may have gone since. Returns whether one of `accepting` gained a flag.

    If none of them did, nothing is stored: their decision will do that, and has models to run first.
    """
    outdated = proposal.checked_version != proposal.topic.version
    waiting = reading.waiting(proposal)
    hunks = [hunk for hunk in waiting if not hunk.stale and (outdated or "unsure" in hunk.flags)]
    if is_long(unchecked := [hunk for hunk in hunks if "unsure" in hunk.flags]):
        check_later(scope, proposal)
        hunks = [hunk for hunk in hunks if hunk not in unchecked]
    earlier = deepcopy(hunks)
    recheck(scope, proposal, hunks)
    changed = [
        (old, new)
        for old, new in zip(earlier, hunks, strict=True)
        if (old.before, old.after) != (new.before, new.after)
    ]
    # A stale summary was passed over, and can turn fresh with no new version of its topic.
    partial = any(hunk.stale and hunk.kind == Hunk.Kind.SUMMARY for hunk in waiting)
    version = 0 if partial else proposal.topic.version
    worse = any(
        new.id in accepting and "unsure" not in old.flags and len(new.flags) > len(old.flags)
        for old, new in changed
    )
    if worse or (not accepting and (changed or (hunks and version != proposal.checked_version))):
        _store(proposal, version, changed)
    return worse


def is_long(hunks: Sequence[Hunk]) -> bool:
    """Whether checking these would keep a request waiting for more than a few seconds."""
    return sum(len(hunk.old) + len(hunk.after) for hunk in hunks) > TEXTS_IN_A_REQUEST


def check_later(scope: Scope, proposal: Proposal) -> Job:
    checker = Scope(Actor("job", "checking"), scope.owner, Role.REVIEWER)
    return enqueue(checker, JOB, {"proposal": proposal.id}, key=f"check:{proposal.id}")


def check_unsure(job: Job, proposal: Proposal) -> None:
    """Flags are stored as they are found, so a reviewer can begin, and an interrupted job goes on from there."""
    snapshot = Snapshot.of(job.scope, proposal.topic, models_for_job())
    waiting = reading.waiting(proposal)
    hunks = [hunk for hunk in waiting if not hunk.stale and "unsure" in hunk.flags]
    for start in range(0, len(hunks), HUNKS_AT_ONCE):
        report(job, progress=start / len(hunks))
        some = hunks[start : start + HUNKS_AT_ONCE]
        earlier = deepcopy(some)
        flag(snapshot, some, among=waiting)
        _store(proposal, proposal.checked_version, list(zip(earlier, some, strict=True)))


def _store(proposal: Proposal, version: int, changed: list[tuple[Hunk, Hunk]]) -> None:
    """Only where rows are as they were read, so that neither another check nor an erasure is written over."""
    with writing():
        unchecked = Proposal.objects.filter(pk=proposal.pk, checked_version=proposal.checked_version)
        if unchecked.update(checked_version=version):
            proposal.checked_version = version
            for old, new in changed:
                same = Hunk.objects.filter(pk=old.pk, decision=None, before=old.before, after=old.after)
                same.update(before=new.before, after=new.after)
