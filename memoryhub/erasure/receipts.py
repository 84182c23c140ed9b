"""Finding receipts, and what each one says."""

from django.db.models import Q, QuerySet
from django.utils.crypto import salted_hmac

from memoryhub.client import types
from memoryhub.erasure.models import Receipt
from memoryhub.memory.models import Fact, Status, Suspect
from memoryhub.owners.scope import Can, Scope


def owner_digest(key: str) -> str:
    """This is keyed with the installation's secret, so that the database alone does not confirm a guessed key."""
    return salted_hmac("memoryhub.receipts", key, algorithm="sha256").hexdigest()


def for_key(key: str) -> QuerySet[Receipt]:
    """The receipts of the owner with this key, and of erased owners that had it."""
    return Receipt.objects.filter(Q(owner__key=key) | Q(owner_digest=owner_digest(key)))


def of(scope: Scope) -> QuerySet[Receipt]:
    scope.require(Can.READ)
    return for_key(scope.owner.key)


def undecided_facts(receipt: Receipt) -> QuerySet[Fact]:
    return Fact.objects.filter(pk__in=receipt.held, status=Status.HELD).order_by("id")


def undecided_texts(receipt: Receipt) -> QuerySet[Suspect]:
    return Suspect.objects.filter(receipt_id=receipt.id).order_by("id")


def describe(receipt: Receipt) -> types.Receipt:
    """The receipt as the API gives it. What is undecided is read afresh."""
    left = types.Left(
        spared=receipt.spared,
        uploads=receipt.uploads,
        suspected_facts=list(undecided_facts(receipt).values_list("id", flat=True)),
        suspected_texts=list(undecided_texts(receipt).values_list("id", flat=True)),
    )
    derived = {"stage": receipt.stage.value, "at": receipt.finished_at, "left": left}
    derived["pending_until"] = None if receipt.finished_at else receipt.rewrite_at
    return types.Receipt.model_validate(vars(receipt) | derived)


def as_result(receipt: Receipt) -> dict[str, object]:
    """The receipt as its job's result."""
    return describe(receipt).model_dump(mode="json")
