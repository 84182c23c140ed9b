from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryhub.exchange import samples
from memoryhub.web.access import Request, installation_admin
from memoryhub.web.replies import done


@require_POST
@installation_admin
def load(request: Request) -> HttpResponse:
    samples.load()
    return done(
        request, "The samples are loading. Their proposals reach the inbox in a moment.", to=reverse("inbox")
    )


@require_POST
@installation_admin
def remove(request: Request) -> HttpResponse:
    count = samples.remove()
    return done(request, f"Removed {count} sample owner{'s' * (count != 1)}.", to=reverse("inbox"))
