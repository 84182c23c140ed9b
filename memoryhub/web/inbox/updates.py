"""What has happened to a list of waiting items since a page drew it. `static/live.js` asks for this."""

from collections import defaultdict

from django.http import JsonResponse
from django.template.loader import render_to_string

from memoryhub.core.errors import TooLarge
from memoryhub.owners.scope import Can
from memoryhub.web.access import Request, may, visible
from memoryhub.web.inbox import items
from memoryhub.web.inbox.displays import BY_NAME
from memoryhub.web.inbox.items import Item

MOST_SHOWN = 100


def respond(request: Request, listed: list[Item], **context: object) -> JsonResponse:
    """Compare the items that the list would have now with those that the page has, named `shown=KEY:VERSION`.

    The answer has the HTML of each row that is new or changed, and a note for each that is changed or gone.
    """
    named = request.GET.getlist("shown")
    if len(named) > MOST_SHOWN:
        raise TooLarge(f"At most {MOST_SHOWN} items can be asked about.")
    shown = {key: version for key, _, version in (name.partition(":") for name in named)}
    # Arrivals may have pushed a shown item off the list's page, although it still waits.
    unlisted = shown.keys() - {item.key for item in listed}
    waiting = [*listed, *_still_waiting(request, unlisted)]
    items.add_details(waiting)
    changed = [item for item in waiting if shown.get(item.key) != item.version]
    unchanged = {item.key for item in waiting} - {item.key for item in changed}
    # A row that names no version has been settled, and needs no note.
    outdated = {key for key, version in shown.items() if version} - unchanged
    notes = dict.fromkeys(outdated, "No longer waits.") | _outcomes(request, outdated)
    notes |= {item.key: "Changed since it was shown." for item in changed if item.key in outdated}
    context["back"] = request.htmx.current_url_abs_path
    rows = {
        item.key: render_to_string("inbox/row.html", context | {"entry": item}, request) for item in changed
    }
    return JsonResponse({"rows": rows, "notes": notes, "count": items.count(request)})


def _ids_by_kind(keys: set[str]) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for name, _, row_id in (key.partition("-") for key in keys):
        if name in BY_NAME:
            ids[name].append(row_id)
    return ids


def _still_waiting(request: Request, keys: set[str]) -> list[Item]:
    return [
        Item(BY_NAME[name].kind, row, may(request, row.owner_id, Can.REVIEW))
        for name, ids in _ids_by_kind(keys).items()
        for row in visible(request, BY_NAME[name].kind.waiting()).filter(pk__in=ids).select_related("owner")
    ]


def _outcomes(request: Request, keys: set[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, ids in _ids_by_kind(keys).items():
        model = BY_NAME[name].kind.waiting().model
        if rows := list(visible(request, model.objects.filter(pk__in=ids))):
            found |= {f"{name}-{key}": text for key, text in BY_NAME[name].outcomes(rows).items()}
    return found
