"""What monitors call."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from memoryhub.core.errors import Forbidden
from memoryhub.core.metrics import registry
from memoryhub.jobs.queue import live_workers
from memoryhub.memory.model_loader import loader
from memoryhub.owners import tokens
from memoryhub.owners.models import Role
from memoryhub.web.metrics import Installation


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    try:
        database, worker = True, live_workers().exists()
    except (DatabaseError, InterfaceError):
        database = worker = False
    ready = database and worker and loader.models is not None
    return JsonResponse(
        {"ready": ready, "database": database, "worker": worker, "models": loader.status.state}
    )


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    header = request.headers.get("Authorization", "")
    if not (settings.METRICS_TOKEN and constant_time_compare(header, f"Bearer {settings.METRICS_TOKEN}")):
        token = tokens.authenticate(header)
        if token.owner_key is not None or token.role != Role.REVIEWER:
            raise Forbidden("This needs MEMORYHUB_METRICS_TOKEN, or a reviewer's token for all owners.")
    text = generate_latest(registry) + generate_latest(Installation())
    return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
