"""An export as the answer to a request."""

import tempfile
from contextlib import ExitStack

from django.conf import settings
from django.http import FileResponse
from django.utils import timezone
from django.utils.text import slugify

from memoryhub.exchange.exporting import SUFFIXES, Export


def download(export: Export, name: str) -> FileResponse:
    """By way of a nameless file: a slow download must not hold the snapshot, which erasure has to wait for."""
    with ExitStack() as on_failure:
        spool = on_failure.enter_context(tempfile.TemporaryFile(dir=settings.DATA_DIR))
        export.to_stream(spool)
        spool.seek(0)
        on_failure.pop_all()
    filename = f"memoryhub-{slugify(name)[:60] or 'owner'}-{timezone.localdate()}{SUFFIXES[export.format]}"
    return FileResponse(spool, as_attachment=True, filename=filename)
