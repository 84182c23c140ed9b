from django.db import migrations, models

from memoryhub.approvals import lines


def upgrade_rules(apps, schema_editor):
    for rule in apps.get_model("approvals", "Rule").objects.iterator():
        before = (rule.conditions, rule.agent)
        lines.upgrade(rule)
        if rule.needs_review or (rule.conditions, rule.agent) != before:
            rule.save(update_fields=["conditions", "agent", "needs_review"])


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]

    operations = [
        migrations.AddField(model_name="rule", name="needs_review", field=models.BooleanField(default=False)),
        migrations.AddIndex(
            model_name="rule",
            index=models.Index(
                condition=models.Q(("needs_review", True)), fields=["owner"], name="rules_to_review"
            ),
        ),
        migrations.RunPython(upgrade_rules, migrations.RunPython.noop),
    ]
