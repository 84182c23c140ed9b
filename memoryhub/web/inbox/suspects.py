"""What erasures left on a model's guess, as rows of the inbox."""

from django.db.models import Exists, OuterRef, Q

from memoryhub.erasure import suspects
from memoryhub.memory.models import Message, Suspect
from memoryhub.web.searching import contains


def matching(words: str) -> Q:
    messages = Message.objects.filter(contains("text", words), pk=OuterRef("row_id"))
    return contains("place", words) | Q(Exists(messages))


def details(rows: list[Suspect]) -> dict[str, suspects.Shown]:
    return {shown.suspect.id: shown for shown in suspects.show(rows)}
