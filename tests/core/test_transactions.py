from contextlib import suppress

import pytest

from memoryhub.core.errors import Conflict
from memoryhub.core.transactions import has_written, one_transaction, writing
from memoryhub.owners.models import Owner

pytestmark = pytest.mark.django_db


def store(key):
    with writing():
        Owner.objects.create(key=key)


@pytest.mark.parametrize("earlier", [[], ["earlier"]])
def test_a_nested_block_that_fails_takes_back_only_its_own_writes(earlier):
    with one_transaction():
        for key in earlier:
            store(key)
        with suppress(Conflict), one_transaction():
            store("failed")
            raise Conflict
        assert has_written() == bool(earlier)
        store("later")
    assert {owner.key for owner in Owner.objects.all()} == {*earlier, "later"}


def test_a_nested_block_that_succeeds_falls_with_the_outer_one():
    with suppress(Conflict), one_transaction():
        with one_transaction():
            store("nested")
        raise Conflict
    assert not Owner.objects.exists()
