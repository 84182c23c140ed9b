"""Erasing a fact or a session. Copies go first and the facts last, so that a retry still knows the text."""

from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q, QuerySet

from memoryhub.approvals import resolving, rulebook
from memoryhub.approvals.models import Approval
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.erasure import harness_places, merges, targets
from memoryhub.erasure.models import Receipt
from memoryhub.erasure.places import CHAINED, PLACES, SECTIONS
from memoryhub.erasure.scrubbing import BATCH, Place
from memoryhub.harness.contract import Erasing
from memoryhub.meaning.models import Models
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import (
    ChangeKind,
    Fact,
    FactVersion,
    Session,
    Source,
    Status,
    TombstoneState,
    Topic,
    fact_fields,
)
from memoryhub.memory.models.fact_fields import Content
from memoryhub.memory.revisions import invalidate_caches
from memoryhub.memory.write import Draft, commit
from memoryhub.owners.scope import Scope

LISTED = 200
# What erasure leaves in the fields that held text, in a fact and in each of its versions.
BLANK = {
    field.name: field.get_default()
    for field in FactVersion._meta.fields
    if field.name in fact_fields.holding(Content.TEXT)
}
ERASED_FACT = BLANK | {
    "status": Status.ERASED,
    "tombstone": TombstoneState.CONFIRMED,
    "held_by": "",
    "unsure": False,
}

# A place, a row's id, and its new columns.
Edits = list[tuple[Place, str, dict[str, Any]]]


@dataclass
class Erasure:
    scope: Scope
    roots: list[Fact]
    session: Session | None
    models: Models | None
    choice: targets.Choice

    def __post_init__(self) -> None:
        self.targets = self.choice.among(targets.facts_stating(self.scope, self.roots, self.models))
        self.spared = set(self.choice.spare).difference(self.targets)
        self.sieve = targets.sieve_for(self.scope, self.targets, self.roots, self.models)
        self.wording = self.sieve.literal()
        self.sessions = harness_places.session_keys(self.scope, self.session)

    def preview(self) -> dict[str, Any]:
        """Ids and counts of all that `run` would touch. It changes nothing."""
        edits = self._copies(self.sieve) + self._history(self.sieve)
        facts = sorted(self.targets.items(), key=lambda target: target[1] in targets.FIXED)
        messages = [key for place, key, _ in edits if place.label == "messages"]
        returning = merges.stranded(self.scope, self.targets, self.spared)
        lists: dict[str, Sized] = {"facts": facts, "messages": messages, "returning": returning}
        return {
            "facts": dict(facts[:LISTED]),
            "messages": messages[:LISTED],
            "returning": returning[:LISTED],
            "unlisted": {name: max(len(rows) - LISTED, 0) for name, rows in lists.items()},
            "counts": dict(self._own_counts() + Counter(place.label for place, _, _ in edits)),
        }

    def run(self, receipt: Receipt) -> None:
        # First, so that a hosted model's reply to what is about to go is not stored.
        invalidate_caches(self.scope)
        harness_places.stop_runs(self.scope, self.session)
        self.sessions = harness_places.session_keys(self.scope, self.session)
        harness_places.tell_providers(Erasing(self.scope, self.sieve, self.sessions))
        self._scrub_copies(receipt, self.sieve)
        history = self._history(self.sieve)
        # What was written meanwhile, and then the proof. Both need the wording, which goes with the facts.
        self._scrub_copies(receipt, self.wording)
        self.targets |= self.choice.among(targets.facts_quoting(self.scope, self.roots))
        history = _joined(history, self._history(self.wording))
        receipt.remaining = len(self._copies(self.wording))
        self._erase_facts(receipt, history)

    def _own_versions(self) -> QuerySet[FactVersion]:
        return FactVersion.objects.filter(fact_id__in=self.targets).exclude(text="")

    def _own_counts(self) -> Counter[str]:
        return Counter({"facts": len(self.targets), "fact versions": self._own_versions().count()})

    def _edits(self, place: Place, sieve: Sieve, rows: QuerySet[Any] | None = None) -> Edits:
        rows = place.rows(self.scope) if rows is None else rows
        edits: dict[str, dict[str, Any]] = {}
        passes = [(rows, sieve)]
        if self.spared and place.model in (Source, FactVersion):
            # The models misjudged these facts, and would misjudge their quotes and versions too.
            spared = Q(fact_id__in=self.spared)
            passes = [(rows.exclude(spared), sieve), (rows.filter(spared), self.wording)]
        for some, judge in passes if sieve else ():
            for batch in place.batches(some):
                edits |= {row.pk: place.scrubbed(row, judge) for row in place.stating(batch, judge)}
        if self.session:
            edits |= {row.pk: place.scrubbed(row, None) for row in place.of_sessions(rows, self.sessions)}
        return [(place, key, columns) for key, columns in edits.items() if columns]

    def _copies(self, sieve: Sieve) -> Edits:
        return [edit for place in PLACES for edit in self._edits(place, sieve)]

    def _history(self, sieve: Sieve) -> Edits:
        versions, *others = CHAINED
        # A fact that stays keeps its present text, which has been judged already.
        earlier = versions.rows(self.scope).exclude(Q(fact_id__in=self.targets) | Q(text=F("fact__text")))
        edits = self._edits(versions, sieve, earlier)
        for place in others:
            if place is SECTIONS:
                with_sections = place.rows(self.scope).exclude(section_digest="")
                edits += self._edits(place, self.wording, with_sections.exclude(fact_id__in=self.targets))
            else:
                edits += self._edits(place, sieve)
        return edits

    def _scrub_copies(self, receipt: Receipt, sieve: Sieve) -> None:
        for place in PLACES:
            edits = self._edits(place, sieve)
            for start in range(0, len(edits), BATCH):
                with writing():
                    _save(receipt, edits[start : start + BATCH], Counter())
                    if place.model is Approval:
                        erased = self.scope.rows(Approval).filter(erased=True)
                        resolving.withdraw(erased, message="Its arguments were erased.")
                    rulebook.restamp(self.scope.owner.id)

    def _erase_facts(self, receipt: Receipt, edits: Edits) -> None:
        scrubbed = [key for _, key, _ in edits]
        draft = Draft(
            self.scope, ChangeKind.ERASE, always=True, detail={"receipt": receipt.id, "scrubbed": scrubbed}
        )
        for fact in self.scope.each(Fact, self.targets).values():
            draft.edit(fact, move_to="", typed=False, let_in=False, **ERASED_FACT)
        self._scrub_current_sections(draft, edits)
        for topic in (
            self.scope.rows(Topic)
            .filter(versions__in=[key for place, key, _ in edits if place is CHAINED[1]])
            .distinct()
        ):
            title, summary = self.sieve.texts([topic.title, topic.summary], "")
            draft.edit_topic(topic, title=title or f"Untitled {topic.id[-6:]}", summary=summary, lenient=True)
        counts = self._own_counts()
        receipt.returning = sorted({*self.spared, *merges.stranded(self.scope, self.targets, self.spared)})
        with one_transaction():
            commit(draft)
            with writing():
                FactVersion.objects.filter(fact_id__in=self.targets).update(**BLANK)
                _save(receipt, edits, counts)
                invalidate_caches(self.scope)

    def _scrub_current_sections(self, draft: Draft, edits: Edits) -> None:
        scrubbed = {key: columns["section"] for place, key, columns in edits if place is SECTIONS}
        for version in self.scope.each(FactVersion.objects.select_related("fact"), scrubbed).values():
            if version.section == version.fact.section and version.fact_id not in self.targets:
                draft.edit(version.fact, section=scrubbed[version.id])


def _joined(first: Edits, then: Edits) -> Edits:
    known = {(place.label, key) for place, key, _ in first}
    return first + [(place, key, columns) for place, key, columns in then if (place.label, key) not in known]


def _save(receipt: Receipt, edits: Edits, more: Counter[str]) -> None:
    for place, key, columns in edits:
        # A row with a revision is also written by running agents, whose work must not be overwritten.
        unchanged = {"revision": columns["revision"] - 1} if "revision" in columns else {}
        if not place.model._default_manager.filter(pk=key, **unchanged).update(**columns) and unchanged:
            raise Conflict("A session changed during the erasure.")
    receipt.counts = dict(Counter(receipt.counts) + more + Counter(place.label for place, _, _ in edits))
    receipt.save()
