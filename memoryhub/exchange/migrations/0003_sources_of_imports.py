from django.db import migrations


def name_imports_on_their_sources(apps, schema_editor):
    """Release 0.1.0 did not record which import a source came from. Their times tell."""
    Source, Change = apps.get_model("memory", "Source"), apps.get_model("memory", "Change")
    reports = apps.get_model("exchange", "OwnerImport").objects.select_related("batch").order_by("written_at")

    def unnamed(report):
        return Source.objects.filter(owner_id=report.owner_id, kind="import", batch="")

    def name(sources, report):
        sources.update(batch=report.batch_id, undone=report.undone_at is not None)

    # A source carries the time of its change, which tells two imports at once apart.
    for report in reports:
        changes = Change.objects.filter(owner_id=report.owner_id, batch=report.batch_id)
        name(unnamed(report).filter(at__in=changes.values("at")), report)
    # A write of nothing but known facts made no change.
    for report in reports:
        name(unnamed(report).filter(at__range=(report.batch.created_at, report.written_at)), report)
    # PostgreSQL alters no table while checks on its rows are pending, and later migrations share this transaction.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("exchange", "0002_plain_names"), ("memory", "0003_sources_for_undo")]

    operations = [migrations.RunPython(name_imports_on_their_sources)]
