"""What surrounds every page: the navigation, the inbox count and the banners."""

from dataclasses import dataclass

from django.conf import settings
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from memoryhub import hosted_model
from memoryhub.jobs.queue import live_workers
from memoryhub.memory.model_loader import loader
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request
from memoryhub.web.inbox.items import count

# Each entry is a route name, a label, an icon, and whether only an installation admin sees the link.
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
    ("defaults", "Defaults", "sliders", True),
    ("models", "Models", "spark", True),
)
# Each entry is a route name, a label, and the ability that the tab needs.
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


@dataclass
class Link:
    name: str
    label: str
    url: str
    icon: str = ""
    current: bool = False


def page_context(request: Request) -> dict[str, object]:
    """The context processor that base.html and owner_base.html rely on."""
    if not getattr(request, "user", None) or not request.user.is_authenticated:
        return {}
    navigation = [
        Link(name, label, reverse(name), icon)
        for name, label, icon, admins_only in NAVIGATION
        if request.user.is_superuser or not admins_only
    ]
    context: dict[str, object] = {
        "navigation": navigation,
        "inbox_count": SimpleLazyObject(lambda: count(request)),
        "worker_alive": SimpleLazyObject(live_workers().exists),
        "has_model": bool(settings.LLM),
        "model_trouble": hosted_model.trouble,
        "models_status": loader.status,
    }
    if scope := getattr(request, "scope", None):
        _mark_current(navigation, reverse("owners"))
        return context | _owner_context(scope, request.path)
    _mark_current(navigation, request.path)
    return context


def _owner_context(scope: Scope, path: str) -> dict[str, object]:
    tabs = [
        Link(name, label, reverse(name, args=[scope.owner.id]))
        for name, label, ability in OWNER_TABS
        if scope.can(ability)
    ]
    _mark_current(tabs, path)
    return {
        "owner": scope.owner,
        "can_review": scope.can(Can.REVIEW),
        "can_administer": scope.can(Can.ADMINISTER),
        "tabs": tabs,
    }


def _mark_current(links: list[Link], path: str) -> None:
    """Mark the link whose URL is the longest prefix of the path."""
    matching = [link for link in links if path.startswith(link.url)]
    # The inbox's URL is a prefix of every path, so it counts only for the inbox's own pages.
    is_in_inbox = path == reverse("inbox") or path.startswith(f"{reverse('inbox')}inbox/")
    matching = [link for link in matching if link.name != "inbox" or is_in_inbox]
    if matching:
        max(matching, key=lambda link: len(link.url)).current = True
