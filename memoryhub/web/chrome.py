"""What surrounds every page: navigation, the inbox count, and the banners."""

from typing import Any

from django.conf import settings
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from memoryhub.jobs.queue import live_workers
from memoryhub.memory.model_loader import loader
from memoryhub.owners.scope import Can
from memoryhub.web.access import Request
from memoryhub.web.inbox.items import count
from memoryhub.web.tags import owner_url

# URL name, label, icon, and whether only an installation admin sees it.
NAVIGATION = (
    ("inbox", "Inbox", "inbox", False),
    ("owners", "Owners", "people", False),
    ("search", "Search", "search", False),
    ("activity", "Activity", "activity", False),
    ("connect", "Connect", "plug", False),
    ("import", "Import", "upload", False),
    ("agents", "Agents", "robot", True),
    ("installation_rules", "Rules", "shield", True),
    ("jobs", "Jobs", "clock", False),
    ("people", "People", "person", True),
    ("models", "Models", "spark", True),
)
# URL name, label and what it needs.
OWNER_TABS: tuple[tuple[str, str, Can], ...] = (
    ("owner", "Memory", Can.READ),
    ("recall", "Recall", Can.READ),
    ("sessions", "Sessions", Can.READ),
    ("runs", "Runs", Can.READ),
    ("files", "Files", Can.READ),
    ("tombstones", "Tombstones", Can.READ),
    ("owner_activity", "Activity", Can.READ),
    ("rules", "Rules", Can.READ),
    ("export", "Export", Can.READ),
    ("owner_settings", "Settings", Can.REVIEW),
)


def chrome(request: Request) -> dict[str, Any]:
    if not getattr(request, "user", None) or not request.user.is_authenticated:
        return {}
    context: dict[str, Any] = {
        "navigation": [
            {"name": name, "label": label, "icon": icon, "url": reverse(name)}
            for name, label, icon, admins_only in NAVIGATION
            if request.user.is_superuser or not admins_only
        ],
        "inbox_count": SimpleLazyObject(lambda: count(request)),
        "worker_alive": SimpleLazyObject(live_workers().exists),
        "has_model": bool(settings.LLM),
        "models_status": loader.status,
    }
    if scope := getattr(request, "scope", None):
        context |= {
            "owner": scope.owner,
            "base_url": owner_url(scope.owner.id),
            "can_review": scope.can(Can.REVIEW),
            "can_administer": scope.can(Can.ADMINISTER),
            "tabs": [
                {"name": name, "label": label, "url": reverse(name, args=[scope.owner.id])}
                for name, label, ability in OWNER_TABS
                if scope.can(ability)
            ],
        }
        _mark_current(context["tabs"], request.path)
    _mark_current(context["navigation"], reverse("owners") if scope else request.path)
    return context


def _mark_current(links: Any, path: str) -> None:
    """The link whose URL is the longest start of the path."""
    inside = [
        link for link in links if path == link["url"] or (link["url"] != "/" and path.startswith(link["url"]))
    ]
    if inside:
        max(inside, key=lambda link: len(link["url"]))["current"] = True
