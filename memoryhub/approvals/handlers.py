from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from memoryhub.approvals import resolving
from memoryhub.approvals.models import Approval
from memoryhub.core.transactions import writing
from memoryhub.jobs.registry import every


@every(5)
def expire_approvals() -> None:
    resolving.expire(Approval.objects.all())
    resolving.note_expired_rules()


@every(3600)
def blank_old_arguments() -> None:
    """The row stays as the record of who decided, and so that its `call_id` keeps its answer."""
    if not settings.KEEP_APPROVALS_DAYS:
        return
    oldest = timezone.now() - timedelta(days=settings.KEEP_APPROVALS_DAYS)
    old = (
        Approval.objects.filter(decided_at__lt=oldest, erased=False)
        .order_by("id")
        .values_list("id", flat=True)
    )
    last_id = ""
    while batch := list(old.filter(id__gt=last_id)[:100]):
        last_id = batch[-1]
        rows = Approval.objects.filter(pk__in=batch)
        with writing():
            rows.update(arguments={}, erased=True)
            # An edited call stays marked as edited, or a late repeat would take the allow to be for what it asked.
            rows.filter(edited_arguments__isnull=False).update(edited_arguments={})
