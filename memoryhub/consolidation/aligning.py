"""Turning a rewritten list into hunks that can be decided one by one."""

from collections.abc import Sequence

from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.core import limits
from memoryhub.core.errors import TooLarge
from memoryhub.meaning.alignment import align
from memoryhub.memory.models import Fact
from memoryhub.normalize import collapse_spaces


def aligned(
    snapshot: Snapshot, old: list[Fact], bullets: Sequence[tuple[str, Sequence[Fact]]]
) -> list[Rewrite]:
    """Each bullet comes with the facts that it cites. Where it cites none, the local models pair it up."""
    kept = {collapse_spaces(text) for text, _ in bullets} & {collapse_spaces(fact.text) for fact in old}
    gone = {fact.id: fact for fact in old if collapse_spaces(fact.text) not in kept}
    by_text = {collapse_spaces(fact.text): fact for fact in old}
    groups: list[Rewrite] = []
    uncited: dict[str, str] = {}
    for text, cites in bullets:
        cited = [fact for fact in cites if fact.id in gone]
        if cited and collapse_spaces(text) in kept:
            cited.append(by_text[collapse_spaces(text)])
        if cited:
            groups = _joined(groups, Rewrite(cited, [text]))
        elif collapse_spaces(text) not in kept:
            uncited.setdefault(collapse_spaces(text), text)

    placed = {fact.id for group in groups for fact in group.old}
    said = {collapse_spaces(text) for group in groups for text in group.new}
    facts = [fact for fact in gone.values() if fact.id not in placed]
    texts = [text for form, text in uncited.items() if form not in said]
    if max(len(facts), len(texts)) > 2 * limits.BATCH:
        raise TooLarge(f"A proposal may change at most {2 * limits.BATCH:,} facts.")
    for olds, news in align(snapshot.models, [fact.text for fact in facts], texts):
        groups.append(Rewrite([facts[at] for at in olds], [texts[at] for at in news]))
    return groups


def _joined(groups: list[Rewrite], new: Rewrite) -> list[Rewrite]:
    """Edits that share a fact or a text depend on each other, so they are one hunk."""
    apart, old, texts = [], {fact.id: fact for fact in new.old}, list(new.new)
    for group in groups:
        if any(fact in new.old for fact in group.old) or new.new[0] in group.new:
            old |= {fact.id: fact for fact in group.old}
            texts = group.new + texts
        else:
            apart.append(group)
    return [*apart, Rewrite([old[key] for key in sorted(old)], list(dict.fromkeys(texts)))]
