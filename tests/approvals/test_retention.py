from datetime import timedelta

from django.utils import timezone

from memoryhub.approvals import handlers
from memoryhub.approvals.models import Approval


def test_only_approvals_that_were_decided_long_ago_lose_their_arguments(api, ask, rule, settings):
    rule(to="ann")
    old, edited, recent, _ = ask(to="ann"), ask(call_id="c", to="bo"), ask(to="ann"), ask(to="cy")
    api.post(f"/approvals/{edited['id']}/decision", {"decision": "allow", "arguments": {"to": "di"}})
    for approval, days in ((old, 31), (edited, 31), (recent, 29)):
        Approval.objects.filter(pk=approval["id"]).update(decided_at=timezone.now() - timedelta(days=days))

    for settings.KEEP_APPROVALS_DAYS, kept in (
        (0, ["ann", "di", "ann", "cy"]),
        (30, [None, None, "ann", "cy"]),
    ):
        handlers.blank_old_arguments()
        assert [approval["arguments"].get("to") for approval in api.items("/approvals")] == kept
    assert Approval.objects.get(pk=edited["id"]).arguments == {}
    # A late repeat must not take the allow to be for what it asked.
    assert ask(call_id="c", to="bo")["edited"]
