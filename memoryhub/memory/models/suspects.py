from django.db import models
from django.utils import timezone

from memoryhub.core import ids
from memoryhub.owners.models import Owned


class Suspect(Owned):
    """A text that may restate an erased fact. It is withheld from models until a person erases or keeps it."""

    # The erasure that left it.
    receipt_id = models.CharField(max_length=ids.LENGTH)
    # The label of the place where it stands, and the id of one row there that has it.
    place = models.CharField(max_length=40)
    row_id = models.CharField(max_length=ids.LENGTH)
    # Every text with this fingerprint is withheld. A message without text has none.
    fingerprint = models.CharField(max_length=32, default="")
    created_at = models.DateTimeField(default=timezone.now)
    # A person has asked for it to be erased. It stays withheld until that is done.
    erasing = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["owner", "row_id"]), models.Index(fields=["receipt_id"])]

    @property
    def key(self) -> str:
        """What an erasure's `also` calls it."""
        return self.row_id if self.place == "messages" else self.fingerprint
