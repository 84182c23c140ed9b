from tests.manual import pages
from tests.manual.tutorial import Reader


def test_a_reader_gets_through_the_tutorial_and_sees_what_it_shows(installation, page, tmp_path):
    Reader(installation, page, tmp_path).follow_tutorial()

    taken = {picture.name for picture in tmp_path.glob("*.png")}
    assert taken == {picture.name for picture in (pages.DOCS / "pictures").iterdir()}
