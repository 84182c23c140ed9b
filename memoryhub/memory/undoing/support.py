"""The rule of undo: a fact stays while a writer that has not been undone still gives it.

A writer gives a fact by writing it, by rewording it, or by giving a fact that is merged into it. A person also
gives a fact by verifying it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from memoryhub.core.sql import select
from memoryhub.memory.models import Change, ChangeKind, Fact, FactVersion, Source
from memoryhub.memory.write import Draft
from memoryhub.memory.write.draft import FactEdit

FACTS_AT_ONCE = 1000


class Support:
    """Who gives each fact, as it will be after a draft and after some sources are undone or brought back."""

    def __init__(self, draft: Draft, *, undone: Collection[str] = (), redone: Collection[str] = ()) -> None:
        self._draft = draft
        self._undone = undone
        self._redone = redone
        self._facts: dict[str, Fact] = {}
        self._own_sources: defaultdict[str, list[Source]] = defaultdict(list)
        # By the id of a fact, the ids of those that are or will be merged into it.
        self._parts: defaultdict[str, set[str]] = defaultdict(set)
        for edit in draft.fact_edits.values():
            for heir_id in edit.after("merged_into"):
                self._parts[heir_id].add(edit.fact.id)

    def load(self, fact_ids: Iterable[str]) -> None:
        """Read these facts with their sources, and the same for all that is merged into them."""
        scope = self._draft.scope
        while missing := sorted(set(fact_ids) - self._facts.keys()):
            self._facts |= scope.each(Fact, missing)
            for start in range(0, len(missing), FACTS_AT_ONCE):
                for source in select(Source, "fact_id IN (%s)", missing[start : start + FACTS_AT_ONCE]):
                    if source.via:
                        self._parts[source.fact_id].add(source.via)
                    else:
                        self._own_sources[source.fact_id].append(source)
            fact_ids = {part_id for fact_id in missing for part_id in self._parts[fact_id]}

    def edit_of(self, fact_id: str) -> FactEdit:
        """The draft's edit of a loaded fact, or an empty one."""
        return self._draft.fact_edits.get(fact_id) or FactEdit(self._facts[fact_id], {})

    def stands(self, source: Source) -> bool:
        if source.id in self._undone:
            return False
        return source.id in self._redone or not source.undone

    def is_given(self, fact_id: str) -> bool:
        waiting, seen = [fact_id], {fact_id}
        while waiting:
            heir_id = waiting.pop()
            if self.edit_of(heir_id).after("verified") or any(map(self.stands, self._own_sources[heir_id])):
                return True
            parts = {
                part for part in self._parts[heir_id] if heir_id in self.edit_of(part).after("merged_into")
            }
            waiting += parts - seen
            seen |= parts
        return False

    def wording_to_return_to(self, fact: Fact) -> FactVersion | None:
        """The fact's latest version whose wording is still given, if only undone sources gave its present one."""
        sources = self._own_sources[fact.id]
        if not any(source.id in self._undone for source in sources):
            return None
        versions = list(fact.versions.order_by("-version"))
        still_given: set[str] = set()
        taken_back: set[str] = set()
        for source in sources:
            wordings = still_given if self.stands(source) else taken_back
            wordings |= _digests_given_by(source, versions)
        if fact.digest in still_given or fact.digest not in taken_back:
            return None
        # Where no wording is given any more, the fact rests on its merged parts, which gave the first.
        earlier = next((version for version in versions if version.digest in still_given), versions[-1])
        return None if earlier.digest == fact.digest else earlier


def _digests_given_by(source: Source, versions: list[FactVersion]) -> set[str]:
    if source.digest:
        return {source.digest}
    # Release 0.1.0 kept one row for all that a writer gave, so its wordings are read from the history.
    changes = Change.objects.filter(owner_id=source.owner_id, number__in=[each.number for each in versions])
    by_number = {change.number: change for change in changes}
    digests: set[str] = set()
    for version in versions:
        change = by_number[version.number]
        if change.at <= source.at:
            return digests | {version.digest}
        if change.kind == ChangeKind.EDIT and (change.session, change.actor) == (
            source.session,
            source.actor,
        ):
            digests.add(version.digest)
    return digests
