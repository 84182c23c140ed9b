from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('harness', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='agent',
            name='version',
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name='run',
            name='approval_needs_unrestricted',
            field=models.BooleanField(default=False),
        ),
    ]
