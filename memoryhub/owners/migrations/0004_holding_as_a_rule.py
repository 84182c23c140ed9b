from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("owners", "0003_token_makers"), ("approvals", "0003_holding_as_a_rule")]

    operations = [migrations.RemoveField(model_name="owner", name="hold_agent_facts")]
