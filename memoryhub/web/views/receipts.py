"""Erasure receipts. Their pages are outside an owner's, since the owner may be gone."""

from django.db.models import Q, QuerySet
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memoryhub.core.errors import NotFound
from memoryhub.core.paging import paged
from memoryhub.core.text import counted
from memoryhub.erasure import receipts, requests, rewriting, suspects
from memoryhub.erasure.models import Receipt
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Fact, Topic
from memoryhub.owners import people
from memoryhub.owners.scope import Can
from memoryhub.web.access import ROWS, Request, may, require_admin
from memoryhub.web.replies import done


def _readable(request: Request, rows: QuerySet[Receipt]) -> QuerySet[Receipt]:
    """An erased owner's receipts are for the installation's admins, and for whoever erased that owner."""
    if request.user.is_superuser:
        return rows
    erased_by_them = Receipt.objects.filter(
        subject=Receipt.Subject.OWNER, actor=str(people.actor_of(request.user))
    )
    of_erased_owners = Q(owner_digest__in=erased_by_them.exclude(owner_digest="").values("owner_digest"))
    return rows.filter(
        Q(owner__in=people.owners_of(request.user)) | Q(pk__in=erased_by_them) | of_erased_owners
    )


def _readable_job(request: Request, job_id: str) -> Job | None:
    job = Job.objects.filter(pk=job_id, name__in=[requests.ERASE, requests.ERASE_OWNER]).first()
    if job is None:
        return None
    erases_an_owner_for_them = job.owner_id is None and job.actor == str(people.actor_of(request.user))
    return job if erases_an_owner_for_them or may(request, job.owner_id, Can.READ) else None


@require_safe
def listing(request: Request) -> HttpResponse:
    key = request.GET.get("key", "").strip()
    rows = receipts.for_key(key) if key else Receipt.objects.all()
    rows = _readable(request, rows).select_related("owner")
    page = paged(rows, order="-id", cursor=request.GET.get("cursor"), limit=ROWS)
    context: dict[str, object] = {"page": page, "key": key}
    if request.user.is_superuser:
        context["put_off"] = Receipt.put_off().order_by("rewrite_at").first()
    return render(request, "memory/receipts.html", context)


@require_POST
def rewrite_now(request: Request) -> HttpResponse:
    require_admin(request)
    waiting = rewriting.ask_for_now()
    return done(request, f"The database is being rewritten, for {counted(waiting, 'erasure')}.")


@require_safe
def detail(request: Request, job_id: str) -> HttpResponse:
    job = _readable_job(request, job_id)
    receipt = _readable(request, Receipt.objects.filter(pk=job_id)).exclude(remaining=None).first()
    if job is None and receipt is None:
        raise NotFound("No such erasure.")
    context: dict[str, object] = {"job": job, "receipt": receipt}
    if receipt:
        context |= {
            "spared": Fact.objects.filter(pk__in=receipt.spared).exclude(text=""),
            "renamed": Topic.objects.filter(pk__in=receipt.renamed),
            "held": receipts.undecided_facts(receipt)[:ROWS],
            "suspects": suspects.show(receipts.undecided_texts(receipt)[:ROWS]),
            "undecided": receipts.undecided_facts(receipt).count()
            + receipts.undecided_texts(receipt).count(),
            "can_search_again": receipt.owner_id and may(request, receipt.owner_id, Can.REVIEW),
        }
    return render(request, "memory/receipt.html", context)


@require_safe
def download(request: Request, job_id: str) -> HttpResponse:
    receipt = _readable(request, Receipt.objects.filter(pk=job_id)).first()
    if receipt is None:
        raise NotFound("No such receipt.")
    content = receipts.describe(receipt).model_dump(mode="json")
    headers = {"Content-Disposition": f'attachment; filename="receipt-{receipt.id}.json"'}
    return JsonResponse(content, headers=headers, json_dumps_params={"indent": 2})
