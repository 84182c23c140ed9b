"""Pieces that the routes share."""

from typing import Any

from pydantic import BaseModel, Field

from memoryhub.client import types
from memoryhub.core import limits
from memoryhub.core.counted import CountedModel
from memoryhub.jobs.models import Job


class Body(CountedModel):
    pass


class Reason(Body):
    reason: str | None = None


NO_REASON = Reason()


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=limits.PAGE)
    cursor: str | None = None


def job_answer(job: Job) -> types.Job:
    shown: dict[str, Any] = {name: getattr(job, name) for name in types.Job.model_fields}
    return types.Job.model_validate(shown | {"error": job.error or None})
