"""The consolidator that needs no hosted model: merge duplicates, and point out contradictions."""

from collections import defaultdict

from memoryhub.consolidation.models import Hunk
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.meaning.conflicts import conflicts
from memoryhub.meaning.pairs import duplicates
from memoryhub.memory.models import Fact, Pair, as_judged


def rewrites(snapshot: Snapshot) -> list[Rewrite]:
    # Facts that hold at different times, under different headings or with different metadata
    # are neither duplicates nor in conflict.
    periods = defaultdict(list)
    for fact in snapshot.active:
        periods[fact.valid_from, fact.valid_to, fact.section_digest, fact.metadata_digest].append(fact)
    groups = [facts for facts in periods.values() if len(facts) > 1]
    # Merges come first. A conflict that shares a fact with one waits for the next pass.
    return [
        rewrite for find in (_merges, _conflicts) for facts in groups for rewrite in find(snapshot, facts)
    ]


def _merges(snapshot: Snapshot, facts: list[Fact]) -> list[Rewrite]:
    merges = duplicates(snapshot.models, [fact.text for fact in facts], snapshot.vectors(facts))
    return [Rewrite([facts[at] for at in sorted([m.keep, *m.drop])], [facts[m.keep].text]) for m in merges]


def _conflicts(snapshot: Snapshot, facts: list[Fact]) -> list[Rewrite]:
    marked = Pair.objects.filter(
        as_judged(), first__topic_id=facts[0].topic_id, verdict=Pair.Verdict.BOTH_TRUE
    )
    both_true = set(marked.values_list("first_id", "second_id"))
    found = []
    for pair in conflicts(snapshot.models, [fact.text for fact in facts], snapshot.vectors(facts)):
        older, newer = sorted((facts[at] for at in pair), key=lambda fact: (fact.observed_at, fact.id))
        if tuple(sorted((older.id, newer.id))) not in both_true:
            found.append(Rewrite([older, newer], [newer.text], Hunk.Kind.SUPERSEDE))
    return found
