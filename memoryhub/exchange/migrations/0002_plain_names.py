import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("exchange", "0001_initial")]

    operations = [
        migrations.RemoveConstraint(model_name="share", name="one_share_an_import"),
        migrations.RenameModel("Share", "OwnerImport"),
        migrations.RenameModel("Appended", "ImportedMessages"),
        migrations.RenameIndex(
            model_name="importedmessages",
            new_name="exchange_im_owner_i_479dea_idx",
            old_name="exchange_ap_owner_i_224065_idx",
        ),
        migrations.AddConstraint(
            model_name="ownerimport",
            constraint=models.UniqueConstraint(fields=("owner", "batch"), name="one_owner_import"),
        ),
        migrations.AlterField(
            model_name="ownerimport",
            name="batch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="owner_imports", to="exchange.import"
            ),
        ),
        migrations.AlterField(
            model_name="import", name="format", field=models.CharField(default="", max_length=20)
        ),
    ]
