"""`fact_fields.FIELDS` agrees with the model and the API, and a new field leaves old history valid."""

import dataclasses

from django.db import models

from memoryhub.api.routes.facts import FactIn, FactPatch
from memoryhub.client import types
from memoryhub.memory import chain, facts
from memoryhub.memory.models import Change, Fact, FactVersion, fact_fields
from memoryhub.memory.models.fact_fields import FIELDS, Content, Storage
from memoryhub.memory.verifying import problems
from memoryhub.memory.write import NewFact
from tests.support import fresh, remember


def columns(model):
    return {field.attname for field in model._meta.concrete_fields} - {"id", "owner_id", "fact_id"}


def test_every_column_of_a_fact_is_declared_once():
    assert sorted(field.name for field in FIELDS) == sorted(columns(Fact))


def test_the_versioned_fields_are_the_columns_of_a_version():
    assert set(fact_fields.VERSIONED) == columns(FactVersion)


def test_a_column_that_can_hold_text_says_what_erasure_does_with_it():
    roomy = models.TextField | models.JSONField | models.BinaryField
    can_hold_text = {field.attname for field in Fact._meta.concrete_fields if isinstance(field, roomy)}
    assert can_hold_text == {field.name for field in FIELDS if field.content != Content.PLAIN}


def test_the_chain_covers_all_state_but_the_text_that_erasure_removes():
    chained = set(fact_fields.chained(chain.FORMAT))
    assert set(fact_fields.STATE) - chained == set(fact_fields.holding(Content.TEXT, versioned=True))
    assert not any(field.chained_from and field.storage == Storage.CURRENT for field in FIELDS)


def test_the_first_chain_format_stays_as_it_was_released():
    assert " ".join(fact_fields.chained(1)) == (
        "version topic_id digest status cause verified pinned confidence observed_at valid_from valid_to "
        "tombstone held_by unsure merged_into"
    )


def test_the_api_shows_and_edits_the_declared_fields():
    shown = {field.name for field in FIELDS if field.shown}
    assert set(types.Fact.model_fields) - {"id", "sources", "source_count"} == shown
    assert set(FactPatch.model_fields) - {"version", "topic", "session", "reason"} == set(
        fact_fields.EDITABLE
    )


def test_a_new_fact_carries_the_given_fields():
    carried = {field.name for field in dataclasses.fields(NewFact)}
    assert carried & columns(Fact) == {*fact_fields.GIVEN, "observed_at"}
    assert set(FactIn.model_fields) & columns(Fact) <= carried


def test_changes_of_two_formats_verify_in_one_chain(alice, monkeypatch):
    (fact,) = remember(alice, "Likes tea.")
    later = [
        dataclasses.replace(f, chained_from=chain.FORMAT + 1) if f.name == "number" else f for f in FIELDS
    ]
    monkeypatch.setattr(fact_fields, "FIELDS", later)
    monkeypatch.setattr(chain, "FORMAT", chain.FORMAT + 1)
    facts.edit(alice, fact.id, version=None, pinned=True)

    first, second = Change.objects.order_by("number")
    assert second.format == first.format + 1
    assert list(problems(fresh(alice.owner))) == []

    Change.objects.filter(pk=second.pk).update(format=first.format)
    assert list(problems(fresh(alice.owner))) == ["Change 2 does not match its hash: it was edited or moved."]


def test_a_change_from_a_later_release_is_not_called_tampering(alice):
    remember(alice, "Likes tea.")
    Change.objects.update(format=chain.FORMAT + 1)
    assert list(problems(fresh(alice.owner))) == [
        "Change 1 was written by a later memoryhub. Upgrade this one."
    ]
