"""Erasing a fact that was merged, or that others were merged into."""

import pytest

from memoryhub.memory import facts
from memoryhub.memory.models import Fact
from tests.consolidation.test_review_loop import decide, propose
from tests.erasure.support import SECRET, erase, everything, previewed
from tests.support import fresh, recalled, remember, write

# Compacting cannot run inside a transaction.
pytestmark = pytest.mark.django_db(transaction=True)


def test_a_merged_descendant_is_previewed_and_erased_and_another_owner_keeps_the_text(alice, bob, api):
    fact, _ = remember(alice, SECRET, "User likes tea.")
    decide(api, propose(api, ["User has Quervain syndrome and likes tea."]))
    write(bob, SECRET)
    merged = Fact.objects.get(text__contains=" and ")
    assert previewed(alice, fact)["facts"].keys() == {fact.id, merged.id}
    assert fresh(merged).status == "active"
    erase(api, fact)
    assert (fresh(merged).status, recalled(bob)) == ("erased", [SECRET])


@pytest.fixture
def merged_twice(alice, api):
    """The three parts, then the fact that they all went into."""
    parts = remember(alice, SECRET, "User likes tea.")
    decide(api, propose(api, ["User has Quervain syndrome and likes tea."]))
    parts += remember(alice, "User owns a kite.")
    decide(api, propose(api, ["User has Quervain syndrome, likes tea and owns a kite."]))
    return [*parts, Fact.objects.get(status="active")]


def test_erasing_one_part_of_a_merge_brings_the_others_back(alice, api, merged_twice):
    fact, tea, kite, _ = merged_twice
    assert set(previewed(alice, fact)["returning"]) == {tea.id, kite.id}
    erase(api, fact)
    assert recalled(alice) == [tea.text, kite.text] and b"quervain" not in everything()


def test_the_parts_of_a_forgotten_merge_do_not_come_back(alice, api, merged_twice):
    facts.forget(alice, merged_twice[-1].id)
    erase(api, merged_twice[0])
    assert recalled(alice) == []


def test_erasing_a_merge_takes_its_parts_at_every_remove(alice, merged_twice):
    assert previewed(alice, merged_twice[-1])["facts"][merged_twice[1].id] == "merged"
