"""The preview of an erasure: ids and counts of all that it would touch, with no text."""

from collections import Counter
from collections.abc import Sized

from memoryhub.erasure import targets
from memoryhub.erasure.erasing import Erasure
from memoryhub.erasure.places import MESSAGES
from memoryhub.meaning.scripts import sentences
from memoryhub.memory.models import Fact

LISTED = 200


def describe(erasure: Erasure) -> dict[str, object]:
    edits = erasure.copies() + erasure.history()
    found, guesses = erasure.targets, erasure.find_guesses()
    # Facts that can be spared come first, so that a list that is cut still offers every choice it can.
    facts = sorted(found.going.items(), key=lambda target: target[1] in targets.FIXED)
    lists: dict[str, list[str]] = {
        "messages": sorted(edit.row_id for edit in edits if edit.place is MESSAGES),
        "returning": erasure.returning_parts(),
        "renamed": sorted(erasure.topics_to_rename(edits)),
    }
    guessed: dict[str, list[str]] = {"facts": sorted(guesses.facts), "messages": sorted(guesses.messages)}
    texts = list(guesses.texts.items())
    sizes: dict[str, Sized] = {"facts": facts, "trimmed": found.trimmed, **lists}
    unlisted = {name: _unlisted(rows) for name, rows in sizes.items()}
    unlisted["guesses"] = sum(map(_unlisted, (guesses.facts, guesses.messages, guesses.texts)))
    own_topics = Fact.objects.filter(pk__in=found.going).values_list("topic_id", flat=True)
    return {
        "facts": dict(facts[:LISTED]),
        "trimmed": _sentences_that_go(dict(list(found.trimmed.items())[:LISTED])),
        **{name: rows[:LISTED] for name, rows in lists.items()},
        "guesses": {
            **{name: rows[:LISTED] for name, rows in guessed.items()},
            "texts": {key: vars(where) for key, where in texts[:LISTED]},
        },
        "topics": sorted(set(own_topics) - set(lists["renamed"]))[:LISTED],
        "unlisted": unlisted,
        "counts": dict(erasure.own_counts() + Counter(edit.place.label for edit in edits)),
    }


def _sentences_that_go(trimmed: dict[str, str]) -> dict[str, list[int]]:
    """For each fact that keeps the rest of its text, the positions of the sentences that it loses."""
    texts = Fact.objects.filter(pk__in=trimmed).values_list("id", "text")
    return {
        fact_id: [at for at, sentence in enumerate(sentences(text)) if sentence not in trimmed[fact_id]]
        for fact_id, text in texts
    }


def _unlisted(rows: Sized) -> int:
    return max(len(rows) - LISTED, 0)
