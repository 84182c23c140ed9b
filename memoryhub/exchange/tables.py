"""Which rows a json export carries. Every model with an `owner` is carried unless it is named here."""

from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import Field, Model

from memoryhub.memory.models import fact_fields
from memoryhub.owners.models import is_owned

FORMAT, VERSION = "memoryhub", 1

# These tables belong to an installation rather than to a memory, or are made again.
LEFT_OUT = {
    "approvals.rulebook",
    "erasure.extraword",
    "exchange.import",
    "exchange.importedmessages",
    "exchange.ownerimport",
    "jobs.job",
    "jobs.lastrun",
    "jobs.spending",
    "jobs.worker",
    "memory.delivery",
    "memory.recall",
    "memory.textvector",
    "memory.verdict",
    "owners.defaults",
    "owners.enduserlink",
    "owners.event",
    "owners.invitation",
    "owners.member",
    "owners.passwordlink",
    "owners.reply",
    "owners.staff",
    "owners.submission",
    "owners.share",
    "owners.token",
    "owners.visit",
}
# Models without an `owner` that an export of everything carries, as it does rows whose owner is null.
OF_THE_INSTALLATION = {"harness.agent"}
# An owner's id and generation key the caches, so a restored owner gets new ones.
COLUMNS_LEFT_OUT = {"owners.owner": {"id", "generation"}, "memory.fact": fact_fields.NOT_EXPORTED}


@cache
def carried() -> dict[str, type[Model]]:
    labelled = sorted((model._meta.label_lower, model) for model in apps.get_models())
    return {
        label: model
        for label, model in labelled
        if label in OF_THE_INSTALLATION or (is_owned(model) and label not in LEFT_OUT)
    }


@cache
def columns(model: type[Model]) -> dict[str, Field[Any, Any]]:
    left_out = {"owner_id", *COLUMNS_LEFT_OUT.get(model._meta.label_lower, ())}
    return {field.attname: field for field in model._meta.concrete_fields if field.attname not in left_out}
