"""Erasing facts or a session. Copies go first and the facts last, so that a retry still knows the text."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memoryhub.approvals import resolving, rulebook
from memoryhub.approvals.models import Approval
from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.erasure import guesses, harness_places, linked, readers, requests, suspects, targets, uploads
from memoryhub.erasure.models import ExtraWord, Receipt
from memoryhub.erasure.order import Order
from memoryhub.erasure.places import (
    CHAINED,
    FACT_VERSIONS,
    MESSAGES,
    PLACES,
    QUOTES,
    SECTIONS,
    TOPIC_VERSIONS,
)
from memoryhub.erasure.scrubbing import BATCH, Edit, Place
from memoryhub.erasure.trimming import trim
from memoryhub.harness.contract import Erasing
from memoryhub.jobs.models import Job
from memoryhub.meaning.models import Models
from memoryhub.memory import judged, merges
from memoryhub.memory.forgetting.claims import claim_fingerprints
from memoryhub.memory.models import (
    ChangeKind,
    Fact,
    FactVersion,
    Status,
    TombstoneState,
    Topic,
    TopicVersion,
    fact_fields,
)
from memoryhub.memory.models.fact_fields import Content
from memoryhub.memory.revisions import invalidate_caches
from memoryhub.memory.traces import removing
from memoryhub.memory.write import Draft, commit

# What erasure leaves in the fields that held text, in a fact and in each of its versions.
BLANK = {
    field.name: field.get_default()
    for field in FactVersion._meta.fields
    if field.name in fact_fields.holding(Content.TEXT)
}
ERASED_FACT: dict[str, Any] = BLANK | {
    "status": Status.ERASED,
    "tombstone": TombstoneState.CONFIRMED,
    "held_by": "",
    "unsure": False,
}


class Erasure:
    """Making one finds what is certain to go. It changes no text until `run`."""

    def __init__(self, order: Order, models: Models | None) -> None:
        self.order = order
        self.scope = order.scope
        self.models = models
        self.sessions = harness_places.session_keys(self.scope, order.session)
        self._find()

    def _find(self) -> None:
        self.targets = targets.find(self.order)
        self.linked = linked.find(self.order, self.targets.followed, self.models)
        distinctive = [each.text for each in self.linked.certain.values() if linked.is_distinctive(each)]
        self.sieve = targets.certain_sieve(self.order, self.targets, distinctive)

    def find_guesses(self) -> guesses.Guesses:
        blanked = {edit.row_id for place in PLACES for edit in self._linked_edits(place)}
        for place in PLACES:
            blanked.update(row.pk for row in place.of_sessions(place.rows(self.scope), self.sessions))
        going = guesses.Going(self.targets, self.sieve, blanked)
        return guesses.find(self.order, going, self.linked.guessed.values(), self.models)

    def run(self, receipt: Receipt) -> None:
        # This comes first, so that a hosted model's reply to what is about to go is not stored.
        invalidate_caches(self.scope)
        harness_places.stop_runs(self.scope, self.order.session)
        self.sessions = harness_places.session_keys(self.scope, self.order.session)
        harness_places.tell_providers(Erasing(self.scope, self.sieve, self.sessions))
        guessed = self.find_guesses()
        # Guessing takes long, and more may have been written meanwhile.
        self._find()
        trim(self.scope, self.targets)
        self._scrub_copies(receipt)
        history = self.history()
        # A second pass takes what was written during the first, and a last search is the proof.
        self._scrub_copies(receipt)
        if changed := readers.scrub(self.scope.owner, self.targets.going):
            receipt.counts = dict(Counter(receipt.counts) + Counter({readers.LABEL: changed}))
        receipt.uploads = uploads.count_with_wording(self.scope.owner.key, self.sieve)
        receipt.remaining = len(self.copies()) + len(self.targets.spared_with_wording) + receipt.uploads
        removing.erase_sessions(self.scope, self.sessions)
        removing.erase_facts(self.targets.going)
        self._erase_facts(receipt, history, guessed)
        # The facts could be recalled until now. From here on, a trace is stored without them.
        removing.erase_facts(self.targets.going)

    def own_counts(self) -> Counter[str]:
        versions = FactVersion.objects.filter(fact_id__in=self.targets.going).exclude(text="")
        counts = Counter({"facts": len(self.targets.going), FACT_VERSIONS.label: versions.count()})
        return counts + Counter({harness_places.STEP_RECORDS: self._step_records().count()})

    def _step_records(self) -> QuerySet[Any]:
        return harness_places.step_records(Erasing(self.scope, self.sieve, self.sessions))

    def returning_parts(self) -> list[str]:
        return merges.stranded(self.scope, self.targets.going, self._spared())

    def _spared(self) -> set[str]:
        return self.order.spare - self.targets.going.keys()

    def copies(self) -> list[Edit]:
        """The edits to every place that the chain does not cover."""
        return [edit for place in PLACES for edit in self._edits(place, place.rows(self.scope))]

    def history(self) -> list[Edit]:
        """The edits to the places that the chain covers."""
        edits = []
        going = Q(fact_id__in=self.targets.going)
        for place in CHAINED:
            rows = place.rows(self.scope)
            if place is FACT_VERSIONS:
                # A fact that stays keeps its present text, which `targets` has judged already.
                rows = rows.exclude(going | Q(text=F("fact__text")))
            elif place is SECTIONS:
                rows = rows.exclude(going | Q(section_digest="", metadata_digest=""))
            edits += self._edits(place, rows)
        return edits

    def _edits(self, place: Place, rows: QuerySet[Any]) -> list[Edit]:
        columns: dict[str, dict[str, Any]] = {}
        if self.sieve:
            for batch in place.batches(rows):
                columns |= {
                    row.pk: place.scrubbed(row, self.sieve) for row in place.stating(batch, self.sieve)
                }
        if self.order.session:
            columns |= {row.pk: place.scrubbed(row, None) for row in place.of_sessions(rows, self.sessions)}
        for edit in self._linked_edits(place):
            columns[edit.row_id] = columns.get(edit.row_id, {}) | edit.columns
        return [Edit(place, row_id, changed) for row_id, changed in columns.items() if changed]

    def _linked_edits(self, place: Place) -> list[Edit]:
        """The edits that follow from recorded links and from the reviewer's additions, whatever the rows say."""
        rows, messages = place.rows(self.scope), self.linked.certain
        if place is MESSAGES:
            return [Edit(place, row.pk, place.scrubbed(row, None)) for row in rows.filter(pk__in=messages)]
        if place is QUOTES:
            quoted = rows.filter(Q(message_id__in=messages) | Q(fact_id__in=self.targets.going)).exclude(
                quote=""
            )
            return [Edit(place, row.pk, {"quote": ""}) for row in quoted]
        if place is TOPIC_VERSIONS:
            titled = rows.filter(topic_id__in=self.order.topic_ids).exclude(title="")
            return [Edit(place, row.pk, {"title": ""}) for row in titled]
        if place is harness_places.RUNS:
            return harness_places.copies_in_runs(self.scope, messages.values())
        return []

    def _scrub_copies(self, receipt: Receipt) -> None:
        for place in PLACES:
            edits = self._edits(place, place.rows(self.scope))
            for start in range(0, len(edits), BATCH):
                with writing():
                    _save(receipt, edits[start : start + BATCH])
                    if place.model is Approval:
                        erased = self.scope.rows(Approval).filter(erased=True)
                        resolving.withdraw(erased, message="Its arguments were erased.")
                    rulebook.restamp(self.scope.owner.id)

    def topics_to_rename(self, edits: Iterable[Edit]) -> set[str]:
        retitled = [edit.row_id for edit in edits if edit.place is TOPIC_VERSIONS and "title" in edit.columns]
        current = TopicVersion.objects.filter(pk__in=retitled, title=F("topic__title"))
        return set(current.values_list("topic_id", flat=True))

    def _erase_facts(self, receipt: Receipt, history: list[Edit], guessed: guesses.Guesses) -> None:
        """Erase the facts and their history, in one transaction with the change that says so."""
        detail: dict[str, object] = {"receipt": receipt.id, "scrubbed": [edit.row_id for edit in history]}
        draft = Draft(self.scope, ChangeKind.ERASE, always=True, detail=detail)
        going = self.scope.each(Fact, self.targets.going)
        for fact in going.values():
            draft.edit(fact, **ERASED_FACT)
        self._scrub_current_sections(draft, history)
        self._scrub_current_topics(draft, history)
        receipt.counts = dict(Counter(receipt.counts) + self.own_counts())
        receipt.checked = [
            "facts",
            *(place.label for place in (*PLACES, *CHAINED)),
            harness_places.STEP_RECORDS,
            "traces",
            "uploads",
        ]
        receipt.spared = sorted(self._spared())
        receipt.held = sorted(guessed.facts)
        receipt.renamed = sorted(self.topics_to_rename(history))
        receipt.returning = sorted({*self._spared(), *self.returning_parts()})
        receipt.removed_at = timezone.now()
        with one_transaction():
            commit(draft)
            with writing():
                FactVersion.objects.filter(fact_id__in=going).update(**BLANK)
                for fact_id in self.targets.followed & going.keys():
                    fingerprints = claim_fingerprints(self.scope.owner.secret, going[fact_id].text)
                    Fact.objects.filter(pk=fact_id).update(claim_fingerprints=fingerprints)
                _save(receipt, history)
                suspects.store(self.scope, suspects.of_guesses(self.scope.owner.id, receipt.id, guessed))
                self._delete_words(receipt)
                self._step_records().delete()
                judged.erase([self.scope.owner.id])

    def _scrub_current_sections(self, draft: Draft, history: list[Edit]) -> None:
        scrubbed = {edit.row_id: edit.columns for edit in history if edit.place is SECTIONS}
        for version in self.scope.each(FactVersion.objects.select_related("fact"), scrubbed).values():
            if version.version == version.fact.version:
                draft.edit(version.fact, **scrubbed[version.id])

    def _scrub_current_topics(self, draft: Draft, history: list[Edit]) -> None:
        version_ids = [edit.row_id for edit in history if edit.place is TOPIC_VERSIONS]
        renamed = self.topics_to_rename(history)
        for topic in self.scope.rows(Topic).filter(versions__in=version_ids).distinct():
            title = f"Untitled {topic.id[-6:]}" if topic.id in renamed else topic.title
            (summary,) = self.sieve.texts([topic.summary], "")
            draft.edit_topic(topic, title=title, summary=summary, lenient=True)

    def _delete_words(self, receipt: Receipt) -> None:
        """Delete this erasure's words, and any of a preview that say what it erases."""
        previews = self.scope.rows(Job).filter(name=requests.PREVIEW).values("id")
        words = self.scope.rows(ExtraWord).filter(Q(job_id=receipt.id) | Q(job_id__in=previews))
        going = [word.id for word in words if word.job_id == receipt.id or self.sieve.quotes(word.text)]
        ExtraWord.objects.filter(pk__in=going).delete()


def _save(receipt: Receipt, edits: list[Edit]) -> None:
    for place, row_id, columns in edits:
        row = place.model._default_manager.filter(pk=row_id)
        if "revision" not in columns:
            row.update(**columns)
        # Running agents also write a row that has a revision, and their work must not be overwritten.
        elif not row.filter(revision=columns["revision"] - 1).update(**columns):
            raise Conflict("A session changed during the erasure.")
    receipt.counts = dict(Counter(receipt.counts) + Counter(edit.place.label for edit in edits))
    receipt.save()
