from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0004_end_user_role"),
        ("owners", "0007_pairs"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                condition=models.Q(("decision", "pending")), fields=["id"], name="waiting_in_order"
            ),
        ),
    ]
