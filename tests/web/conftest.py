import pytest
from django.conf import settings

from tests.harness.conftest import bench  # noqa: F401


@pytest.fixture
def visit(live_server, transactional_db, page):
    """Open a path in Chromium as a test client's person. The server runs in this process, with no worker."""

    def open_as(client, path, page=page):
        page.context.clear_cookies()
        if session := client.cookies.get(settings.SESSION_COOKIE_NAME):
            page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])
        page.goto(live_server.url + path)
        return page

    yield open_as
    # A poll must not meet the database while it is emptied.
    page.goto("about:blank")
