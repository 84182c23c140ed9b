"""Tags and filters that every template has."""

import json
import secrets
from datetime import datetime, timedelta
from functools import cache

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from memoryhub.owners.scope import Actor
from memoryhub.web import submissions
from memoryhub.web.forms import last_day
from memoryhub.web.markdown import rendered
from memoryhub.web.presenters.actors import name_of
from memoryhub.web.verbatim import exact

register = template.Library()
register.filter(exact)
register.filter(last_day)

TONES = {
    "good": ("accepted", "applied", "done", "ready"),
    "warn": ("held", "doubtful", "unsure", "downloading", "loading"),
    "bad": ("forgotten", "erased", "lost", "invented", "failed"),
    "accent": ("disputed", "running"),
}


@register.filter
def markdown(text: str) -> SafeString:
    return format_html('<div class="prose" dir="auto">{}</div>', rendered(text))


@register.filter
def pairs(metadata: dict[str, str] | None) -> list[tuple[str, str]]:
    """A template's `.items` would find the value of a key named "items"."""
    return sorted((metadata or {}).items())


@register.filter
def duration(length: timedelta) -> str:
    minutes = length.seconds // 60
    if length.days:
        return f"{length.days} d"
    if minutes >= 60:
        return f"{minutes // 60} h"
    return f"{minutes} min" if minutes else f"{length.seconds} s"


def _relative(moment: datetime) -> str:
    age = timezone.now() - moment
    if not timedelta(0) <= age < timedelta(days=7):
        local = timezone.localtime(moment)
        return f"{local.day} {local:%b %Y}"
    return "just now" if age < timedelta(minutes=1) else f"{duration(age)} ago"


@register.filter
def when(moment: datetime | None) -> str:
    """How long ago a moment was, or its day in the reader's zone. The exact time shows on hover."""
    if not moment:
        return ""
    exact = f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, _relative(moment)
    )


@register.filter
def actor(label: str) -> str:
    who = Actor.parse(label)
    if who.kind == "person":
        return format_html("<bdi>{}</bdi>", who.name)
    return format_html('<bdi>{}</bdi> <span class="muted">({})</span>', name_of(who), who.kind)


@register.filter
def status_tone(word: str) -> str:
    return next((tone for tone, words in TONES.items() if word in words), "")


@register.filter
def spaced(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    """One of the symbols in static/icons.svg."""
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name
    )


@register.simple_tag(takes_context=True)
def posting(context: template.Context) -> SafeString:
    """The hidden fields of every POST form: the CSRF token, the form's own id, and where to come back to."""
    fields = {
        "csrfmiddlewaretoken": context["csrf_token"],
        submissions.FIELD: secrets.token_hex(16),
        "back": context.get("back") or context["request"].get_full_path(),
    }
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())
