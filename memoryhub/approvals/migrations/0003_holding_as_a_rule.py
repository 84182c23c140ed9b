from django.db import migrations

from memoryhub.core.ids import new_id

TERMS = {
    "action": "fact.write",
    "effect": "ask",
    "conditions": [{"argument": "role", "op": "equals", "value": "agent"}],
    "version": 1,
}


def add_rules(apps, schema_editor):
    """Each owner that held its agents' facts by a setting gets a rule that does."""
    Rule, RuleVersion, Rulebook = (apps.get_model("approvals", name) for name in ("Rule", "RuleVersion", "Rulebook"))
    for owner in apps.get_model("owners", "Owner").objects.filter(hold_agent_facts=True):
        rule = Rule.objects.create(owner=owner, **TERMS)
        RuleVersion.objects.create(rule=rule, owner=owner, kind="created", actor="command:upgrade", **TERMS)
        Rulebook.objects.update_or_create(key=owner.id, defaults={"owner": owner, "stamp": new_id()})


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_rules_to_review"), ("owners", "0003_token_makers")]

    operations = [migrations.RunPython(add_rules, migrations.RunPython.noop)]
