from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from memoryhub.consolidation import passes
from memoryhub.core import ids
from memoryhub.core.errors import NotFound
from memoryhub.core.paging import Page
from memoryhub.jobs import queue
from memoryhub.jobs.models import Job
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import Request, may, owned, page_of, visible
from memoryhub.web.replies import done

LABELS = {
    passes.NAME: "Consolidation",
    "extraction.extract": "Extraction",
    "harness.advance": "Agent run",
    "harness.close": "End of a run",
    "harness.sift": "Checking runs' messages against new tombstones",
    "memory.remake_vectors": "Search for outdated vectors",
    "consolidation.check": "Checking a long proposal",
    "erasure.rewrite": "Rewriting the database after erasures",
    "memory.recheck": "Embedding and tombstone check",
    "memory.sweep": "Finding the copies of forgotten facts",
    "erasure.preview": "Erasure preview",
    "erasure.erase": "Erasure",
    "erasure.owner": "Erasure of an owner",
    "tools.finish": "Approved tool call",
    "exchange.preview": "Import preview",
    "exchange.import": "Import",
    "exchange.undo": "Undo of an import",
    "exchange.sample": "Sample data",
    "webhook.send": "Webhook",
}

# What the counts in a job's result stand for.
RESULTS = {
    "stored": "Facts stored",
    "duplicate": "Facts that were known already",
    "held": "Facts held for review",
    "refused": "Facts refused as forgotten",
    "embedded": "Facts embedded",
    "rechecked": "Facts checked against tombstones",
}


def _result_lines(job: Job) -> list[tuple[str, object]]:
    """The counts and words of a result. Its lists and ids are for programs, and the API has them."""
    if not isinstance(job.result, dict):
        return []
    return [
        (RESULTS.get(name) or name.replace("_", " ").capitalize(), value)
        for name, value in job.result.items()
        if isinstance(value, int | str) and not ids.PATTERN.fullmatch(str(value))
    ]


@dataclass
class JobRow:
    job: Job
    label: str
    seconds: float | None
    can_retry: bool


def _job_row(request: Request, job: Job) -> JobRow:
    label = LABELS.get(job.name) or job.name.replace(".", ": ").replace("_", " ").capitalize()
    seconds = None
    if job.started_at and job.finished_at:
        seconds = (job.finished_at - job.started_at).total_seconds()
    # A run is retried on its own page, which also reopens the run.
    can_retry = may(request, job.owner_id, Can.REVIEW) and not job.name.startswith("harness.")
    return JobRow(job, label, seconds, can_retry)


@require_safe
def listing(request: Request) -> HttpResponse:
    jobs = visible(request, Job.objects.select_related("owner"))
    if status := request.GET.get("status", ""):
        jobs = jobs.filter(status=status)
    page = page_of(request, jobs)
    context = {
        "page": Page([_job_row(request, job) for job in page.items], page.next),
        "status": status,
        "statuses": Job.Status.choices,
    }
    return render(request, "admin/jobs.html", context)


@owned(get=Can.READ)
def detail(request: Request, scope: Scope, job_id: str) -> HttpResponse:
    job = scope.get(Job, job_id)
    context = {
        "job": job,
        "row": _job_row(request, job),
        "is_pass": job.name == passes.NAME,
        "result": _result_lines(job),
    }
    return render(request, "admin/job.html", context)


@require_POST
def retry(request: Request, job_id: str) -> HttpResponse:
    job = visible(request, Job.objects.filter(pk=job_id), Can.REVIEW).first()
    if job is None:
        raise NotFound("No such job.")
    queue.retry(job)
    return done(request, "The job is queued again.")
