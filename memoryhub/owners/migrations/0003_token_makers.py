"""Fill in who made each existing token, from the event that was recorded with it."""

from datetime import timedelta

from django.db import migrations


def fill_in(apps, schema_editor):
    Token, Event = apps.get_model("owners.Token"), apps.get_model("owners.Event")
    Token.objects.exclude(last_used_at=None).update(first_status=200)
    events = Event.objects.filter(kind="token.created").order_by("at")
    for token in Token.objects.filter(revoked_at=None):
        # The event may have waited for the database's lock, but it never precedes its token.
        soon_after = events.filter(at__range=(token.created_at, token.created_at + timedelta(minutes=2)))
        if event := soon_after.filter(detail__name=token.name).first():
            Token.objects.filter(pk=token.pk).update(created_by=event.actor)


class Migration(migrations.Migration):
    dependencies = [("owners", "0002_links_and_submissions")]

    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]
