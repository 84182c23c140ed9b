import pytest
from django.utils import timezone

from memoryhub.consolidation.models import Hunk
from memoryhub.exchange import samples
from memoryhub.jobs.models import Job
from memoryhub.memory.models import Fact, Message, Source
from memoryhub.owners.models import Owner
from tests.support import recalled, remember, run_jobs, scope_of

pytestmark = pytest.mark.usefixtures("db", "models")


def test_samples_arrive_with_evidence_and_something_to_decide_even_if_the_models_come_late(without_models):
    samples.load_once()
    run_jobs()
    assert set(Fact.objects.values_list("status", flat=True)) == {"active"}
    without_models()
    Job.objects.update(run_after=timezone.now())
    run_jobs()
    assert set(Job.objects.values_list("status", flat=True)) == {"done"}
    assert Owner.objects.filter(is_sample=True, key__startswith="demo-").count() == 3
    held = set(Fact.objects.filter(status="held", unsure=False).values_list("text", flat=True))
    assert held == {relapse.rewording for relapse in samples.RELAPSES.values()}
    for owner in Owner.objects.all():
        assert {"merge", "supersede"} <= set(Hunk.objects.filter(owner=owner).values_list("kind", flat=True))
    sides = [side for hunk in Hunk.objects.exclude(kind="supersede") for side in hunk.before]
    assert [side["text"] for side in sides if "lost" in side["flags"]] == [
        "Maya takes no meetings before 9:30."
    ]
    for source in Source.objects.all():
        assert source.quote and source.quote in Message.objects.get(pk=source.message_id).text


def test_samples_load_once_and_only_into_an_empty_database():
    real = scope_of("real").owner
    samples.load_once()
    assert Owner.objects.count() == 1
    real.delete()
    samples.load_once()
    assert samples.remove() == 3
    samples.load_once()
    assert not Owner.objects.exists()


def test_a_real_owner_with_a_samples_key_is_never_touched(admin, reviewer):
    real = scope_of("demo-maya")
    remember(real, "Is real.")
    assert [reviewer.post(f"/samples/{verb}").status_code for verb in ("load", "remove")] == [403, 403]
    admin.post("/samples/load")
    run_jobs()
    assert Owner.objects.filter(is_sample=True).count() == 2
    admin.post("/samples/remove")
    assert set(Owner.objects.values_list("key", flat=True)) == {"alice", "demo-maya"}
    assert recalled(real) == ["Is real."] and Fact.objects.count() == 1
