from ninja import Router

from memoryhub.api.common import job_answer
from memoryhub.api.middleware import Request
from memoryhub.client import types
from memoryhub.core import ids
from memoryhub.erasure.requests import of_erased_owner
from memoryhub.jobs import queue
from memoryhub.jobs.models import Job
from memoryhub.owners.scope import Can

router = Router()


@router.get("/jobs/{job_id}", response=types.Job)
def read_job(request: Request, job_id: str) -> types.Job:
    """An agent sees only jobs that an agent queued."""
    scope = request.scope
    jobs = scope.rows(Job) if scope.can(Can.READ) else scope.rows(Job).filter(role=scope.role)
    if scope.can(Can.REVIEW) and ids.PATTERN.fullmatch(job_id):
        for job in of_erased_owner(scope).filter(pk=job_id):
            return job_answer(job)
    return job_answer(scope.get(jobs, job_id))


@router.post("/jobs/{job_id}/retry", response=types.Job)
def retry_job(request: Request, job_id: str) -> types.Job:
    request.scope.require(Can.REVIEW)
    queue.retry(request.scope.get(Job, job_id))
    return job_answer(request.scope.get(Job, job_id))
