"""What every undo does last: apply the rule of `support`, remove emptied topics, and commit."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from memoryhub.core.errors import Conflict
from memoryhub.core.sql import update
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory.forgetting.in_force import tombstones_of
from memoryhub.memory.merges import descendants
from memoryhub.memory.model_loader import local_models
from memoryhub.memory.models import (
    LIVE,
    RECALLED,
    Cause,
    Change,
    Fact,
    Gone,
    Source,
    Status,
    Topic,
    TopicVersion,
)
from memoryhub.memory.revisions import current_revision
from memoryhub.memory.undoing.support import FACTS_AT_ONCE, Support
from memoryhub.memory.write import Draft, commit, replacing
from memoryhub.memory.write.draft import FactEdit, Fields

NEVER_ADDED: Fields = {"status": Status.SUPERSEDED, "cause": Cause.UNDONE, "unsure": False, "held_by": ""}
TOPICS_AT_ONCE = 500


@dataclass(frozen=True)
class Kept:
    """A fact that an undo left as it is."""

    id: str
    # A sentence for people. It holds no memory text.
    why: str


@dataclass
class Undone:
    change: Change | None
    # How many facts were left as they are.
    skipped: int
    kept: list[Kept] = field(default_factory=list)


class Reversal:
    """An undo that is being put together: its draft, and the sources that it takes back or brings back."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.undone: dict[str, Source] = {}
        self.redone: dict[str, Source] = {}
        # Topics that the undone changes created.
        self.created_topics: list[Topic] = []
        self._unsupported: list[str] = []

    def support(self) -> Support:
        return Support(self.draft, undone=self.undone, redone=self.redone)

    def set_fields(self, fact: Fact, fields: Fields) -> None:
        self.draft.fact_edits.setdefault(fact.id, FactEdit(fact, {})).fields |= fields

    def apply_support(self, also: Iterable[str] = ()) -> list[Fact]:
        """Take out each affected fact that nobody gives any more. Returns the affected facts that stay."""
        affected = {source.fact_id for source in (*self.undone.values(), *self.redone.values())} | set(also)
        affected |= descendants(self.draft.scope, affected, certain=False).keys()
        support = self.support()
        support.load(affected)
        staying = []
        for fact_id in sorted(affected):
            edit, is_given = support.edit_of(fact_id), support.is_given(fact_id)
            if edit.after("status") in LIVE and is_given:
                staying.append(edit.fact)
            elif edit.after("status") in LIVE:
                self.set_fields(edit.fact, NEVER_ADDED)
                self._unsupported.append(fact_id)
                self._bring_back_replaced(edit.fact, support)
            elif self.redone and is_given and edit.fact.cause == Cause.UNDONE and not edit.fields:
                self._bring_back(edit.fact)
        going = [key for key, edit in self.draft.fact_edits.items() if edit.after("cause") == Cause.UNDONE]
        self._bring_back_predecessors(going, support)
        return staying

    def is_refused(self, text: str) -> bool:
        scope = self.draft.scope
        verdict = tombstones_of(scope, current_revision(scope), local_models()).by_wording(text)
        return verdict is not None and verdict.kind == "refused"

    def unreplace(self, fact: Fact) -> bool:
        """Bring a replaced fact back, unless it has been forgotten or put to another use since."""
        still_replaced = fact.status in RECALLED or (fact.status, fact.cause) == (
            Status.SUPERSEDED,
            Cause.REPLACED,
        )
        if not still_replaced or self.is_refused(fact.text):
            return False
        self.set_fields(fact, replacing.unreplaced_fields(fact))
        return True

    def _bring_back_predecessors(self, going: list[str], support: Support) -> None:
        """Facts that go leave their places to those that they replaced, or to the ones before those."""
        while going:
            some, going = going[:FACTS_AT_ONCE], going[FACTS_AT_ONCE:]
            replaced = self.draft.scope.checked(Fact.objects.filter(replaced_by__gt="", replaced_by__in=some))
            support.load(old.id for old in replaced)
            for old in replaced:
                if "replaced_by" in support.edit_of(old.id).fields:
                    continue
                if support.is_given(old.id):
                    self.unreplace(old)
                elif self.unreplace(old):
                    self.set_fields(old, NEVER_ADDED)
                    going.append(old.id)

    def _bring_back_replaced(self, fact: Fact, support: Support) -> None:
        """A fact that goes no longer takes the place of those that it retired."""
        support.load(fact.replaces)
        for old_id in fact.replaces:
            old = support.edit_of(old_id)
            if old.after("cause") == Cause.RETIRED and not old.fields and support.is_given(old_id):
                self._bring_back(old.fact)

    def _bring_back(self, fact: Fact) -> None:
        last_live = fact.versions.filter(status__in=LIVE).latest("version")
        self.set_fields(fact, {name: getattr(last_live, name) for name in NEVER_ADDED})

    def commit(self, *, of_writer: bool = False) -> Change | None:
        """Write the change with the sources' new states. The undo of a writer notes its number on them."""
        self._remove_emptied_topics()
        # The change is recorded even if only sources differ, so that it can be seen and undone.
        draft = replace(self.draft, always=bool(self.undone or self.redone))
        with one_transaction():
            change = commit(draft).change
            if change is None:
                return None
            with writing():
                self._save_sources(change.number if of_writer else None)
                self._check_still_unsupported()
        return change

    def _save_sources(self, undone_in: int | None) -> None:
        for source in self.undone.values():
            source.undone = True
            source.undone_in = undone_in or source.undone_in
        for source in self.redone.values():
            source.undone = False
        update([*self.undone.values(), *self.redone.values()], ("undone", "undone_in"))

    def _check_still_unsupported(self) -> None:
        """Writing a known fact makes no new version, so the write path's own check would miss it."""
        support = Support(self.draft)
        support.load(self._unsupported)
        if any(map(support.is_given, self._unsupported)):
            raise Conflict("One of these facts was written again just now. Nothing was undone; try again.")

    def _remove_emptied_topics(self) -> None:
        """A topic that the undone writes made goes too, unless a fact stays in it."""
        draft = self.draft
        emptiable = {topic.id: topic for topic in (*self.created_topics, *self._topics_of_unsupported())}
        to_go_again = [edit for edit in draft.topic_edits.values() if edit.fields.get("gone")]
        occupied = self._occupied([*emptiable, *(edit.topic.id for edit in to_go_again)])
        for edit in to_go_again:
            # A topic that is to go again must not strand the facts that were added to it meanwhile.
            if edit.topic.id in occupied:
                del edit.fields["gone"]
            draft.topic_versions[edit.topic.id] = edit.topic.version
        for topic in emptiable.values():
            if not topic.gone and topic.id not in occupied:
                draft.edit_topic(topic, gone=Gone.UNDONE)
                draft.topic_versions[topic.id] = topic.version

    def _topics_of_unsupported(self) -> list[Topic]:
        """The topics that lose a fact and were made for a fact. Their first writer may have been undone earlier."""
        topic_ids = {self.draft.fact_edits[fact_id].fact.topic_id for fact_id in self._unsupported}
        first_versions = TopicVersion.objects.filter(topic_id__in=topic_ids, version=1).select_related(
            "topic"
        )
        return [version.topic for version in first_versions if version.detail.get("facts")]

    def _occupied(self, topic_ids: list[str]) -> set[str]:
        """Those of the topics that will have a live fact."""
        edits = self.draft.fact_edits
        occupied = {edit.after("topic_id") for edit in edits.values() if edit.after("status") in LIVE}
        for start in range(0, len(topic_ids), TOPICS_AT_ONCE):
            live = Fact.objects.filter(
                topic_id__in=topic_ids[start : start + TOPICS_AT_ONCE], status__in=LIVE
            )
            occupied |= {
                topic_id for fact_id, topic_id in live.values_list("id", "topic_id") if fact_id not in edits
            }
        return occupied
