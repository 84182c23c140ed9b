"""What a folder keeps of its own after a merge, and what it is told."""

from memoryhub.client.notes import Report
from memoryhub.consolidation.models import Hunk
from memoryhub.core import limits
from memoryhub.core.text import counted
from memoryhub.memory.models import Cause, Status
from memoryhub.memory.write import Outcome
from memoryhub.notes.document import Document, is_withheld
from memoryhub.notes.markdown.blocks import Kind
from memoryhub.notes.merging import Merge
from memoryhub.notes.rendering import Overlay, Rendered


def overlay_of(merge: Merge, document: Document, *, dry_run: bool) -> Overlay:
    overlay = Overlay(in_file={each.part.id for each in merge.local if each.part})
    _add_waiting_hunks(overlay, merge, document)
    for each in merge.local:
        if each.part is None or each.block.kind != Kind.FACT:
            continue
        fact = document.facts.get(each.part.fact)
        if fact and fact.status == Status.HELD and not is_withheld(fact):
            overlay.texts[each.part.id] = each.block.text
            overlay.hidden |= {old_id: overlay.hidden.get(old_id, "") for old_id in fact.replaces}
        is_unstored = each.is_new_fact and not (each.part.fact or each.part.awaits)
        if is_unstored and each not in merge.edits.stopped:
            overlay.texts[each.part.id] = each.block.text
    if dry_run:
        leaving = [old for rewording in merge.edits.for_review for old in rewording.old]
        leaving += [old for old, each in merge.edits.corrections if each not in merge.edits.stopped]
        overlay.hidden |= {old.fact.id: "" for old in leaving}
    return overlay


def _add_waiting_hunks(overlay: Overlay, merge: Merge, document: Document) -> None:
    """The folder's file shows its own hunks as if they were accepted. A rule may have decided some just now."""
    hunk_of_block = {each: hunk.id for rewording, hunk in merge.hunks.items() for each in rewording.new}
    for each in merge.local:
        if each.entry and each.entry.hunk in merge.match.standing:
            hunk_of_block[each] = each.entry.hunk
    hunk_ids = {*merge.match.standing, *(hunk.id for hunk in merge.hunks.values())}
    current = document.scope.each(Hunk, hunk_ids)
    for hunk in current.values():
        if hunk.decision is None:
            overlay.proposals.add(hunk.proposal_id)
            overlay.hidden |= {side["id"]: hunk.id for side in hunk.old}
    for each, hunk_id in hunk_of_block.items():
        if each.part and (hunk_id not in current or current[hunk_id].decision is None):
            overlay.texts[each.part.id] = each.block.text
            overlay.hunk_of_slot[each.part.id] = hunk_id


def report_of(merge: Merge, document: Document, overlay: Overlay, rendered: Rendered) -> Report:
    """A report names lines by their numbers in the file that was sent, and quotes nothing."""
    edits = merge.edits
    report = Report(proposed=sum(len(rewording.old) for rewording in edits.for_review))
    corrected = {each for _, each in edits.corrections}
    for each in (*edits.additions, *corrected):
        result = merge.results.get(each)
        is_stored = result.outcome == Outcome.STORED if result else each not in edits.stopped
        if is_stored and each in corrected:
            report.corrected += 1
        elif is_stored:
            report.added += 1
    for _, each in edits.conflicts:
        report.notices.append(
            f"Line {each.block.line} was changed on both sides. Both are kept, and the inbox asks."
        )
    if edits.kept:
        report.notices.append(
            f"{counted(len(edits.kept), 'removed fact')} came back, having been edited elsewhere."
        )
    for each in merge.local:
        if each.part is None:
            continue
        line = f"Line {each.block.line}"
        fact = document.facts.get(each.part.fact)
        verdict = edits.stopped.get(each)
        if fact and fact.status == Status.HELD and not fact.held_by:
            report.waiting.append(
                f"{line} is held for review, and is only in this folder: {Cause(fact.cause).label}."
            )
        elif (fact and fact.status == Status.HELD) or (verdict and verdict.kind != "refused"):
            report.forgotten += 1
            report.notices.append(
                f"{line} may restate something forgotten. It left the file, and is in the inbox."
            )
        elif verdict or (fact and is_withheld(fact)) or each.part.id in rendered.withheld:
            report.forgotten += 1
            report.notices.append(f"{line} stated something forgotten, and left the file.")
        elif each in edits.too_long:
            report.waiting.append(
                f"{line} is past the limit of {limits.FACT:,} characters, and is only in this folder."
            )
        elif each in merge.results and merge.results[each].outcome == Outcome.REFUSED:
            report.waiting.append(f"{line} was refused by a rule, and is only in this folder.")
    if waiting := sum(map(bool, overlay.hidden.values())):
        report.waiting.append(f"The removal or rewrite of {counted(waiting, 'fact')} waits for review.")
    return report
