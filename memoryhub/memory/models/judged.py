"""What has been worked out from stored texts. It can all be made again, and an erasure deletes the owner's."""

from django.db import models

from memoryhub.core import ids
from memoryhub.owners.models import Owned


class Verdict(Owned):
    """What the owner's tombstones have said of one text."""

    # A keyed digest of the text, and of the models and the release that judged it.
    digest = models.CharField(max_length=32)
    # The text has met the tombstones as they were after the change with this number.
    number = models.BigIntegerField()
    # The id of the tombstone that stops it, if one does.
    stopped_by = models.CharField(max_length=ids.LENGTH, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "digest"], name="one_verdict_a_text")]


class TextVector(Owned):
    """The vector of a message or a forgotten fact, or of a sentence, clause or word in one."""

    # A keyed digest of the text, and of the model.
    digest = models.CharField(max_length=32)
    vector = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "digest"], name="one_vector_a_text")]
