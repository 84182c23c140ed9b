from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from memoryhub.core.text import counted
from memoryhub.exchange import samples
from memoryhub.memory.models import LIVE, ChangeKind, Fact, Source
from memoryhub.owners.models import Owner
from memoryhub.web.access import ROWS, Request, installation_admin
from memoryhub.web.replies import done

ADDING = (ChangeKind.ADD, ChangeKind.EXTRACT, ChangeKind.IMPORT)
SAMPLE_ACTORS = (str(samples.ACTOR), str(samples.ASSISTANT))


@require_POST
@installation_admin
def load(request: Request) -> HttpResponse:
    samples.load()
    return done(
        request, "The samples are loading. Their proposals reach the inbox in a moment.", to=reverse("inbox")
    )


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def remove(request: Request) -> HttpResponse:
    """Show what others have added to the sample owners, since it goes with them, and then remove them."""
    owners = Owner.objects.filter(is_sample=True).order_by("key")
    given = Source.objects.filter(owner__in=owners, kind__in=ADDING, via="").exclude(actor__in=SAMPLE_ACTORS)
    added = Fact.objects.filter(pk__in=given.values("fact_id"), status__in=LIVE).select_related("owner")
    count = added.count()
    # A form that names no count has shown no added facts.
    if request.method == "POST" and request.POST.get("version", "0") == str(count):
        return done(request, f"Removed {counted(samples.remove(), 'sample owner')}.", to=reverse("inbox"))
    context = {"owners": owners, "added": added.order_by("id")[:ROWS], "count": count}
    return render(request, "admin/remove_samples.html", context)
