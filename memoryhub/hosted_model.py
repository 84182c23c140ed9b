"""The hosted model that the settings name, as jobs use it."""

from collections.abc import Iterable
from typing import TypeVar

from django.conf import settings
from pydantic import BaseModel

from memoryhub import llm
from memoryhub.core.errors import Unavailable
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import report

Schema = TypeVar("Schema", bound=BaseModel)

NO_MODEL = "No model is set. Set MEMORYHUB_LLM, and start memoryhub again."
# Every further call would fail in these ways too.
PERMANENT_CAUSES = (llm.Cause.BAD_KEY, llm.Cause.QUOTA, llm.Cause.MISCONFIGURED)
# With these, a smaller prompt would fare no better.
SERVER_CAUSES = (*PERMANENT_CAUSES, llm.Cause.OUTAGE)


def config(name: str = "") -> llm.Config:
    """Return the configuration for the model of the settings, or for another one at the same server."""
    if not (name or settings.LLM):
        raise Unavailable(NO_MODEL)
    return llm.Config(name or settings.LLM, settings.LLM_BASE_URL, settings.LLM_API_KEY, settings.LLM_TIMEOUT)


def ask(job: Job, *, instructions: str, prompt: str, schema: type[Schema]) -> Schema:
    """Ask the model, and count the tokens against the job, also those of a failed call."""
    usage = llm.Usage()
    try:
        answer = llm.ask(config(), instructions=instructions, prompt=prompt, schema=schema)
        usage = answer.usage
        return answer.value
    except llm.ModelError as error:
        usage = error.usage
        raise
    finally:
        report(job, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)


def causes(failures: Iterable[str]) -> str:
    """Join the first few different failures, for a job's error."""
    return " ".join(list(dict.fromkeys(failures))[:3])


def is_down() -> bool:
    """Whether the server fails a trivial call too. Some prompts alone can make it time out."""
    try:
        llm.check(config())
    except llm.ModelError as error:
        return error.cause == llm.Cause.OUTAGE
    return False
