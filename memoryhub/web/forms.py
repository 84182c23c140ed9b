"""The forms that several pages share. Actions validate the text; these only parse."""

from datetime import date, datetime, time, timedelta

from django import forms
from django.http import QueryDict
from django.utils import timezone

from memoryhub.core.errors import Invalid
from memoryhub.core.metadata import Metadata, from_parameters, valid_metadata
from memoryhub.owners.models import Owner


def owner_key(typed: str) -> str:
    """A typed key without its stray spaces, unless an owner has exactly that key."""
    if Owner.objects.filter(key=typed).exists():
        return typed
    return typed.strip()


class Day(forms.DateField):
    """A day in the reader's zone, as its first moment or its last."""

    def __init__(self, label: str, *, end: bool = False) -> None:
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"])
        self.end = end

    def clean(self, value: object) -> datetime | None:
        day: date | None = super().clean(value)
        if day is None:
            return None
        if not 2 <= day.year <= 9998:
            raise Invalid(f"{self.label}: the year is out of range.")
        return timezone.make_aware(datetime.combine(day, time.max if self.end else time.min))


def last_day(end: datetime | None) -> date | None:
    """The last day on which a fact is true. It stops being true at `end`, which may be a midnight."""
    return timezone.localdate(end - timedelta(microseconds=1)) if end else None


class Moments(forms.Form):
    as_of = Day("Believed on", end=True)
    as_of_time = forms.TimeField(label="Time", required=False)
    valid_at = Day("True on")

    def clean(self) -> None:
        day, at = self.cleaned_data.get("as_of"), self.cleaned_data.get("as_of_time")
        if at:
            # A time alone means today, and a time without seconds means the whole of its minute.
            day = day or timezone.localtime()
            second = at.second or 59
            self.cleaned_data["as_of"] = day.replace(
                hour=at.hour, minute=at.minute, second=second, microsecond=999_999
            )
        start = self.cleaned_data.get("valid_at")
        self.cleaned_data["valid_until"] = start and datetime.combine(start, time.max, start.tzinfo)


class Period(forms.Form):
    since = Day("From")
    until = Day("To", end=True)


class FactEdit(forms.Form):
    version = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    text = forms.CharField(label="Fact")
    topic = forms.CharField(label="Topic")
    confidence = forms.FloatField(label="Confidence", required=False)
    valid_from = Day("True from")
    valid_to = Day("True until", end=True)


class Policy(forms.Form):
    consolidate_after_sessions = forms.IntegerField(label="Sessions", min_value=1, max_value=10**6)
    consolidate_after_facts = forms.IntegerField(label="New facts", min_value=1, max_value=10**6)
    consolidate_after_hours = forms.IntegerField(label="Hours", min_value=0, max_value=10**5)


class Version(forms.Form):
    version = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class Comparison(forms.Form):
    old = forms.IntegerField(label="From version", min_value=0, max_value=2**31 - 1)
    new = forms.IntegerField(label="To version", min_value=0, max_value=2**31 - 1)


class Question(forms.Form):
    q = forms.CharField(required=False)
    budget = forms.IntegerField(label="Budget", required=False)


def metadata_filter(query: QueryDict) -> Metadata:
    """The filters that a page's address holds, and the one that was just typed as key=value."""
    wanted = from_parameters(query.lists())
    if typed := query.get("metadata", "").strip():
        key, equals, value = typed.partition("=")
        if not equals:
            raise Invalid("Type a filter on metadata as key=value.")
        wanted[key.strip()] = value.strip()
    return valid_metadata(wanted)
