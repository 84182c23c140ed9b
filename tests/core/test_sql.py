import pytest
from django.db import models
from django.test.utils import isolate_apps

from memoryhub.core import sql
from memoryhub.memory.models import Fact
from tests.support import fresh, remember


class UpperCaseField(models.CharField):
    def get_prep_value(self, value):
        return value.upper()


def test_a_deferred_field_is_refused_and_the_row_stays(alice):
    (fact,) = remember(alice, "Likes tea.")
    with pytest.raises(ValueError, match="text is deferred"):
        sql.update([Fact.objects.defer("text").get()], ("pinned", "text"))
    assert fresh(fact).text == "Likes tea."


@pytest.mark.parametrize(
    "field",
    [
        lambda: UpperCaseField(max_length=5),
        lambda: models.DateTimeField(auto_now=True),
        lambda: models.IntegerField(db_default=3),
        lambda: models.FileField(),
    ],
)
@isolate_apps("memoryhub.owners")
def test_a_field_that_would_be_stored_wrongly_is_refused(field):
    class Note(models.Model):
        id = models.CharField(primary_key=True, max_length=5)
        value = field()

        class Meta:
            app_label = "owners"

    with pytest.raises(TypeError, match=r"cannot store the field owners\.Note\.value"):
        sql.insert([Note(id="a")])
    with pytest.raises(TypeError, match=r"cannot store the field owners\.Note\.value"):
        sql.update([Note(id="a")], ("value",))
