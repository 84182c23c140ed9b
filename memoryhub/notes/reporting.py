"""What a folder keeps of its own after a merge, and what it is told."""

from memoryhub.client.notes import Report
from memoryhub.consolidation.models import Hunk
from memoryhub.core import limits
from memoryhub.core.text import counted
from memoryhub.memory.forgetting.tombstones import Tombstones
from memoryhub.memory.models import Cause, Fact, Status
from memoryhub.memory.write import Outcome
from memoryhub.notes.document import Document, is_withheld
from memoryhub.notes.markdown.blocks import Kind
from memoryhub.notes.matching import LocalBlock
from memoryhub.notes.merging import Merge
from memoryhub.notes.rendering import Overlay, Rendered


class Aftermath:
    """The state of each block of a file, once its merge has been saved or, for a dry run, only worked out."""

    def __init__(self, merge: Merge, document: Document, tombstones: Tombstones, *, dry_run: bool) -> None:
        self.merge = merge
        self.document = document
        self.overlay = Overlay(in_file={part.id for part in merge.arrangement.parts})
        self.held = {
            each: fact
            for each in merge.match.local
            if (fact := self._fact_of(each)) and fact.status == Status.HELD and not is_withheld(fact)
        }
        # Forgetting does not look among held facts, so those that stay on disk are checked here.
        verdicts = tombstones.judge([fact.text for fact in self.held.values()])
        self.restating = {each for each, verdict in zip(self.held, verdicts, strict=True) if verdict}
        # The server has not got these, so they stay on disk, unless they have the very words of a forgotten fact.
        self.refused = {
            each
            for each, result in merge.results.items()
            if result.outcome == Outcome.REFUSED and not _is_forgotten_wording(each, tombstones)
        }
        self._keep_waiting_hunks()
        for each in (*self.held.keys() - self.restating, *self.refused, *merge.edits.too_long):
            self._keep(each)
        self._hide_what_held_corrections_replace()
        if dry_run:
            self._pretend()

    def _fact_of(self, each: LocalBlock) -> Fact | None:
        return self.document.facts.get(each.part.fact) if each.part else None

    def _keep(self, each: LocalBlock) -> None:
        if each.part:
            self.overlay.texts[each.part.id] = each.block.text

    def _hide_what_held_corrections_replace(self) -> None:
        """A wording that a person gave stays in the file, even while an agent's older one waits to replace it."""
        in_file = {part.fact for part in self.merge.arrangement.parts}
        for each, fact in self.held.items():
            if each not in self.restating and fact.cause != Cause.CORRECTED:
                for old_id in set(fact.replaces) - in_file:
                    self.overlay.hidden.setdefault(old_id, "")

    def _keep_waiting_hunks(self) -> None:
        """The folder's file shows its own hunks as if they were accepted. A rule may have decided some just now."""
        merge, overlay = self.merge, self.overlay
        hunk_of_block = {each: hunk.id for rewording, hunk in merge.hunks.items() for each in rewording.new}
        for each in merge.match.local:
            if each.entry and each.entry.hunk in merge.match.standing:
                hunk_of_block[each] = each.entry.hunk
        hunk_ids = {*merge.match.standing, *(hunk.id for hunk in merge.hunks.values())}
        current = self.document.scope.each(Hunk, hunk_ids)
        for hunk in current.values():
            if hunk.decision is None:
                overlay.proposals.add(hunk.proposal_id)
                overlay.hidden |= {side["id"]: hunk.id for side in hunk.old}
        for each, hunk_id in hunk_of_block.items():
            is_decided = hunk_id in current and current[hunk_id].decision is not None
            if each.part and not is_decided:
                self._keep(each)
                overlay.hunk_of_slot[each.part.id] = hunk_id

    def _pretend(self) -> None:
        """A dry run has stored nothing, so the overlay stands in for all that would be stored or proposed."""
        edits = self.merge.edits
        for each in self.merge.match.new_facts:
            if each not in edits.stopped:
                self._keep(each)
        leaving = [old for rewording in edits.for_review for old in rewording.old]
        leaving += [old for old, each in edits.corrections if each not in edits.stopped]
        self.overlay.hidden |= {old.fact.id: "" for old in leaving}

    def report(self, rendered: Rendered) -> Report:
        """A report names lines by their numbers in the file that was sent, and quotes nothing."""
        edits = self.merge.edits
        report = Report(
            added=sum(map(self._is_stored, edits.additions)),
            corrected=sum(self._is_stored(each) for _, each in edits.corrections),
            proposed=sum(len(rewording.old) for rewording in edits.for_review),
        )
        for _, each in edits.conflicts:
            report.notices.append(
                f"Line {each.block.line} was changed on both sides. Both are kept, and the inbox asks."
            )
        if edits.kept:
            report.notices.append(
                f"{counted(len(edits.kept), 'removed fact')} came back, having been edited elsewhere."
            )
        for each in self.merge.match.local:
            if why := self._why_only_here(each):
                report.waiting.append(f"Line {each.block.line} {why}")
            elif why := self._why_it_left(each, rendered):
                report.forgotten += 1
                report.notices.append(f"Line {each.block.line} {why}")
        if lines := self._unstored_lines():
            report.waiting.append(
                f"A rule or a secret keeps front matter or headings only in this folder: line {lines}."
            )
        if waiting := sum(map(bool, self.overlay.hidden.values())):
            report.waiting.append(f"The removal or rewrite of {counted(waiting, 'fact')} waits for review.")
        return report

    def _unstored_lines(self) -> str:
        unstored = self.document.layout.unstored
        blocks = [each.block for each in self.merge.match.local if each.part and each.part.id in unstored]
        return ", ".join(str(block.line) for block in blocks if block.kind != Kind.FACT)

    def _is_stored(self, each: LocalBlock) -> bool:
        if result := self.merge.results.get(each):
            return result.outcome == Outcome.STORED
        return each not in self.merge.edits.stopped

    def _why_only_here(self, each: LocalBlock) -> str:
        if each in self.held and each not in self.restating:
            return f"is held for review, and is only in this folder: {Cause(self.held[each].cause).label}."
        if each in self.refused:
            return "was refused by a rule, and is only in this folder."
        if each in self.merge.edits.too_long:
            return f"is past the limit of {limits.FACT:,} characters, and is only in this folder."
        return ""

    def _why_it_left(self, each: LocalBlock, rendered: Rendered) -> str:
        if each.part is None or each.part.id in rendered.shown:
            return ""
        fact = self._fact_of(each)
        verdict = self.merge.edits.stopped.get(each)
        if (fact and fact.status == Status.HELD) or (verdict and verdict.kind != "refused"):
            return "may restate something forgotten. It left the file, and is in the inbox."
        if verdict or (fact and is_withheld(fact)) or each.part.id in rendered.withheld:
            return "stated something forgotten, and left the file."
        return ""


def _is_forgotten_wording(each: LocalBlock, tombstones: Tombstones) -> bool:
    verdict = tombstones.by_wording(each.block.text)
    return verdict is not None and verdict.kind == "refused"
