"""What the tests of erasure share."""

from django.apps import apps

from memoryhub.erasure import requests
from memoryhub.memory.verifying import problems
from memoryhub.owners.models import Owner
from tests.support import fresh, run_jobs

SECRET, REWORDING = "User has Quervain syndrome.", "The user suffers from Quervain syndrome."


def everything():
    """Every row of every table."""
    rows = str([list(model.objects.values()) for model in apps.get_models()]).encode()
    return rows.lower()


def erase(api, fact, **choices):
    job = api.post(f"/facts/{fact.id}/erase", {"reason": f"Because of: {fact.text}", **choices})
    run_jobs()
    job = api.get(f"/jobs/{job['id']}")
    assert job["status"] == "done", job["error"]
    assert [problem for owner in Owner.objects.all() for problem in problems(owner)] == []
    return job["result"]


def erase_with_guesses(api, scope, fact):
    """As a reviewer who ticks every guess of the preview."""
    guesses = previewed(scope, fact)["guesses"]
    return erase(api, fact, also=[*guesses["facts"], *guesses["messages"], *guesses["texts"]])


def previewed(scope, fact):
    job = requests.preview(scope, fact_id=fact.id)
    run_jobs()
    return fresh(job).result
