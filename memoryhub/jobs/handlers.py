from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from memoryhub.core.transactions import drop
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import every
from memoryhub.owners.models import EndUserLink, Invitation, Reply

REPLY_LIFE = timedelta(days=2)


@every(3600)
def drop_expired_rows() -> None:
    now = timezone.now()
    drop(Reply.objects.filter(at__lt=now - REPLY_LIFE))
    drop(Invitation.objects.filter(expires_at__lt=now))
    drop(EndUserLink.objects.filter(expires_at__lt=now))
    drop(Session.objects.filter(expire_date__lt=now))
    if settings.KEEP_JOBS_DAYS:
        drop(Job.objects.filter(finished_at__lt=now - timedelta(days=settings.KEEP_JOBS_DAYS)))
