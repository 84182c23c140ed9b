"""The first half of a write: everything that needs the models, done with no lock held."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from memoryhub.core.errors import Conflict
from memoryhub.memory.credentials import looks_like_credential
from memoryhub.memory.local import local_models
from memoryhub.memory.marks import marks
from memoryhub.memory.models import LIVE, RECALLED, Cause, Status
from memoryhub.memory.sieve import Sieve
from memoryhub.memory.tombstones import Restatement, Stone, Tombstones, tombstones_of, vectors_of
from memoryhub.memory.write import reach
from memoryhub.memory.write.draft import Draft, FactEdit, NewFact, Origin, Outcome
from memoryhub.owners.models import Role

REFUSAL = "This would bring back a forgotten fact. Restore that fact or lift its tombstone first."


class Outrun(Exception):
    """What the plan rested on changed before the lock was taken."""


@dataclass
class Addition:
    new: NewFact
    vector: bytes | None
    # The fields that hold it, if any.
    hold: dict[str, Any] = field(default_factory=dict)


def after(edit: FactEdit, name: str) -> Any:
    return edit.fields.get(name, getattr(edit.fact, name))


class Plan:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.scope = draft.scope
        self.models = local_models()
        self.marks = marks(self.scope)
        # Copies, so that another attempt starts from the caller's draft.
        self.edits = {key: replace(edit, fields=dict(edit.fields)) for key, edit in draft.fact_edits.items()}
        self.topic_edits = {
            key: replace(edit, fields=dict(edit.fields)) for key, edit in draft.topic_edits.items()
        }
        self.new_topics = list(draft.new_topics)
        self.additions: list[Addition] = []
        self.vectors: dict[str, bytes | None] = {}
        self.refused_by: list[str] = []
        self.laid: list[Stone] = []
        self.swept_fully = True

        self.tombstones = self._tombstones_afterwards()
        self._screen_facts()
        self._screen_summaries()

    def _tombstones_afterwards(self) -> Tombstones:
        lifted = [
            key for key, edit in self.edits.items() if edit.fact.tombstone and not after(edit, "tombstone")
        ]
        self.edits = reach.released(self.scope, lifted) | self.edits
        touched = {
            key: edit for key, edit in self.edits.items() if after(edit, "tombstone") != edit.fact.tombstone
        }
        laid = [
            Stone.of(edit.fact, after(edit, "tombstone"))
            for edit in touched.values()
            if after(edit, "tombstone") and after(edit, "cause") != Cause.CONTESTED
        ]
        self.laid = laid + [Stone.of(fact) for fact in self.draft.sweep]
        if not (self.draft.new_facts or self.new_topics or self.topic_edits or self._edits_to_screen()):
            return Tombstones(self.scope.owner.secret, [], None)
        standing = tombstones_of(self.scope, self.marks, self.models)
        if not touched:
            return standing
        kept = [stone for stone in standing.stones if stone.id not in touched]
        return Tombstones(standing.secret, kept + laid, self.models)

    def _edits_to_screen(self) -> list[FactEdit]:
        """Those that give a fact new words, or put it before a model again."""
        return [
            edit
            for edit in self.edits.values()
            if after(edit, "status") in LIVE
            and (
                after(edit, "text") != edit.fact.text
                or (after(edit, "status") in RECALLED and edit.fact.status not in RECALLED)
                or (edit.fact.status == Status.HELD and edit.fact.held_by and not after(edit, "held_by"))
            )
        ]

    def _screen_facts(self) -> None:
        edits, news = self._edits_to_screen(), self.draft.new_facts
        texts = [after(edit, "text") for edit in edits] + [new.text for new in news]
        if not texts:
            return
        stored = [edit.fact.vector if after(edit, "text") == edit.fact.text else None for edit in edits]
        vectors = vectors_of(self.models, texts, stored + [None] * len(news))
        judged = list(
            zip(self.tombstones.judge(texts, vectors), self._packed(vectors, len(texts)), strict=True)
        )
        for edit, (restatement, vector) in zip(edits, judged, strict=False):
            self._settle_edit(edit, restatement, vector)
        for new, (restatement, vector) in zip(news, judged[len(edits) :], strict=True):
            if restatement and restatement.kind == "refused":
                self._refuse(new, restatement, tolerated=not new.required)
                continue
            title = new.topic if isinstance(new.topic, str) else ""
            hold = self._hold(restatement, self._cause(f"{new.text}\n{title}", new.hold))
            self.additions.append(Addition(new, vector, hold))
        self._keep_what_held_facts_would_absorb()

    def _keep_what_held_facts_would_absorb(self) -> None:
        """They stay recalled until their new wording is let in."""
        kept = {fact_id for addition in self.additions if addition.hold for fact_id in addition.new.absorbs}
        for addition in self.additions if kept else ():
            if kept.intersection(addition.new.absorbs):
                addition.new = replace(addition.new, absorbs=[], replaces=addition.new.absorbs)
        for fact_id in kept:
            del self.edits[fact_id]

    def _packed(self, vectors: np.ndarray | None, count: int) -> list[bytes | None]:
        if vectors is None or self.models is None:
            return [None] * count
        return [self.models.pack(vector) for vector in vectors]

    def _cause(self, text: str, given: str = "") -> str:
        if looks_like_credential(text):
            return Cause.CREDENTIAL
        return given or (
            Cause.POLICY if self.scope.owner.hold_agent_facts and self.scope.role == Role.AGENT else ""
        )

    @staticmethod
    def _hold(restatement: Restatement | None, cause: str) -> dict[str, Any]:
        fields = reach.held(restatement) if restatement else {}
        return fields | {"status": Status.HELD, "cause": cause} if cause else fields

    def _refuse(self, item: NewFact | FactEdit, restatement: Restatement, *, tolerated: bool) -> None:
        if not tolerated:
            raise Conflict(REFUSAL)
        item.result.outcome, item.result.fact = Outcome.REFUSED, None
        self.refused_by.append(restatement.by)

    def _settle_edit(self, edit: FactEdit, restatement: Restatement | None, vector: bytes | None) -> None:
        fact, text = edit.fact, after(edit, "text")
        if restatement and fact.verified and text == fact.text and self.tombstones.is_pending(restatement.by):
            restatement = None
        if restatement and restatement.kind == "refused":
            if fact.status == Status.HELD and not edit.let_in and not edit.typed:
                restatement = replace(restatement, kind="held")
            else:
                self._refuse(edit, restatement, tolerated=edit.typed)
                del self.edits[fact.id]
                return
        elif edit.let_in and fact.held_by and text == fact.text:
            restatement = None
        reworded = edit.typed and text != fact.text
        hold = self._hold(restatement, self._cause(text) if reworded else "")
        if hold and reworded and fact.status in RECALLED:
            # The fact stays as it is, and its new wording waits beside it.
            kept = {name: after(edit, name) for name in ("valid_from", "valid_to", "confidence", "pinned")}
            origins = [Origin(session=self.draft.session)]
            topic = edit.move_to or fact.topic
            waiting = NewFact(
                topic=topic, text=text, origins=origins, replaces=[fact.id], result=edit.result, **kept
            )
            self.additions.append(Addition(waiting, vector, hold))
            del self.edits[fact.id]
            return
        if reworded:
            edit.fields |= {"held_by": "", "unsure": False}
        edit.fields |= hold
        self.vectors[fact.id] = vector

    def _screen_summaries(self) -> None:
        if not self.tombstones:
            return
        for edit in self.topic_edits.values():
            if self._states_forgotten(edit.fields.get("summary", "")):
                if not edit.lenient:
                    raise Conflict(REFUSAL)
                edit.fields["summary"] = ""
        for at, topic in enumerate(self.new_topics):
            if self._states_forgotten(topic.summary):
                self.new_topics[at] = replace(topic, summary="")

    def _states_forgotten(self, summary: str) -> bool:
        return bool(summary) and Sieve(self.tombstones).catches([summary])[0]
