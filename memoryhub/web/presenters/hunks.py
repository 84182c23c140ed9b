"""A proposal's hunks as the reviewer sees them, with the choices that a form holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from memoryhub.consolidation import reading
from memoryhub.consolidation.models import Hunk, Proposal
from memoryhub.core.digests import keyed
from memoryhub.memory.forgetting.sieve import ERASED
from memoryhub.memory.models import Fact, Source
from memoryhub.normalize import collapse_spaces
from memoryhub.web.presenters.changes import ChangeRow
from memoryhub.web.presenters.diff import marked

FLAGS = {
    "lost": "The result no longer says all of this.",
    "invented": "The old facts do not support this.",
    "doubtful": "The fact that stays is close to this one, but may not say quite the same.",
    "unsure": "The local models cannot check this.",
    "verified": "A person verified this fact. If it is replaced, the verification goes with it.",
}
TITLES = {
    Hunk.Kind.ADD: "Add",
    Hunk.Kind.DROP: "Drop",
    Hunk.Kind.EDIT: "Reword",
    Hunk.Kind.MERGE: "Merge",
    Hunk.Kind.SUPERSEDE: "Possible conflict",
    Hunk.Kind.SUMMARY: "Summary",
}


@dataclass
class Choices:
    accept: list[str] = field(default_factory=list)
    edits: dict[str, list[str]] = field(default_factory=dict)
    forget: list[str] = field(default_factory=list)

    @classmethod
    def posted(cls, form: QueryDict, hunks: list[Hunk]) -> "Choices":
        choices = cls()
        for hunk in hunks:
            choice = form.get(f"choice-{hunk.id}", "reject")
            typed = form.getlist(f"text-{hunk.id}", hunk.texts)
            # For a conflict, the choice is the id of the fact that stands.
            texts = [side["text"] for side in hunk.old if side["id"] == choice]
            texts = texts or [text.replace("\r\n", "\n").strip() for text in typed if text.strip()]
            if texts != hunk.texts:
                choices.edits[hunk.id] = texts
            if choice != "reject":
                choices.accept.append(hunk.id)
                dropped = {side["id"] for side in hunk.old if side["text"] not in texts}
                choices.forget += dropped.intersection(form.getlist("forget"))
        return choices

    def withdraw_reflagged(self, form: QueryDict, hunks: list[Hunk]) -> None:
        """Take back the acceptance of each hunk that has gained a flag since the form showed it."""
        for hunk in hunks:
            shown = form.get(f"flags-{hunk.id}", "")
            if hunk.id in self.accept and shown.isdecimal() and len(hunk.flags) > int(shown):
                self.accept.remove(hunk.id)

    @property
    def accepted_edits(self) -> dict[str, list[str]]:
        return {key: texts for key, texts in self.edits.items() if key in self.accept}


@dataclass
class HunkLine:
    side: str
    text: str
    html: str
    flags: list[tuple[str, str]]
    section: list[str]
    fact: Fact | None = None
    source: Source | None = None
    # The change to the fact that made its hunk stale.
    later_change: ChangeRow | None = None


@dataclass
class HunkView:
    hunk: Hunk
    title: str
    before: list[HunkLine]
    after: list[HunkLine]
    accepted: bool
    # The texts that would be there if it is accepted.
    standing: list[str]
    # Whether it starts as accepted, which a hunk that is risky or drops a verification does not.
    is_safe: bool

    @property
    def lines(self) -> list[HunkLine]:
        """The hunk's lines for a list, where a fact that stays is shown once."""
        return [side for side in self.before if side.side != "same" or not self.after] + self.after


def verified_but_dropped(hunk: Hunk, facts: Mapping[str, Fact]) -> set[str]:
    """The ids of the verified facts that accepting a hunk would take out. In a conflict, either may be."""
    staying = set() if hunk.kind == Hunk.Kind.SUPERSEDE else {collapse_spaces(text) for text in hunk.texts}
    dropped = {side["id"] for side in hunk.old if collapse_spaces(side["text"]) not in staying}
    return {fact_id for fact_id in dropped if facts[fact_id].verified}


def version_of(proposal: Proposal) -> str:
    """A digest of all that a reviewer is shown of the undecided hunks. Call `reading.mark_stale` first."""
    shown = [
        (hunk.id, hunk.stale, [(side["text"], side["flags"]) for side in (*hunk.before, *hunk.after)])
        for hunk in reading.waiting(proposal)
    ]
    return keyed(proposal.owner.secret, repr(shown))[:16]


def present(
    hunk: Hunk,
    facts: Mapping[str, Fact],
    sources: Mapping[str, list[Source]] | None = None,
    choices: Choices | None = None,
) -> HunkView:
    verified = verified_but_dropped(hunk, facts) if hunk.decision is None else set()
    is_safe = not hunk.risky and not verified

    def side(entry: dict[str, Any], kind: str, others: list[str], tag: str) -> HunkLine:
        text = entry["text"]
        section = entry.get("section", [])
        # A text that moves to another section does not stay as it was.
        places = [each.get("section", []) for each in (*hunk.before, *hunk.after) if each["text"] == text]
        if text in others and places.count(section) > 1:
            kind = "same"
        flags = [(flag, FLAGS.get(flag, "")) for flag in entry["flags"]]
        if entry.get("id") in verified:
            flags.append(("verified", FLAGS["verified"]))
        found = (sources or {}).get(entry.get("id", ""), [])
        source = next((each for each in found if each.quote), None) or next(iter(found), None)
        html = marked(text or ERASED, others, tag)
        return HunkLine(kind, text, html, flags, section, facts.get(entry.get("id", "")), source)

    old = [entry["text"] for entry in hunk.before]
    if hunk.kind == Hunk.Kind.SUPERSEDE:
        # The reviewer chooses between two facts, so each is marked against the other.
        before = [
            side(e | {"flags": []}, "either", [t for t in old if t != e["text"]], "span") for e in hunk.before
        ]
        after = []
    else:
        before = [side(entry, "old", hunk.texts, "del") for entry in hunk.before]
        after = [side(entry, "new", old, "ins") for entry in hunk.after]
    if choices:
        standing, accepted = choices.edits.get(hunk.id, hunk.texts), hunk.id in choices.accept
    else:
        standing, accepted = hunk.texts, is_safe
    return HunkView(
        hunk, TITLES[Hunk.Kind(hunk.kind)], before, after, accepted and not hunk.stale, standing, is_safe
    )
