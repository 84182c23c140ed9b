from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from memoryhub.exchange import formats, importing
from memoryhub.exchange.files import printable
from memoryhub.exchange.models import Import
from memoryhub.exchange.scanning import Preview
from memoryhub.management import base


class Command(base.Command):
    help = "Import a folder, zip or file of memory, or restore a json export."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH")
        parser.add_argument(
            "--owner", metavar="KEY", help="whose memory it is, or which of its owners to take"
        )
        parser.add_argument(
            "--format",
            type=formats.resolve_alias,
            choices=formats.known(),
            help="instead of recognising it",
        )
        parser.add_argument("--dry-run", action="store_true", help="show what it holds, and write nothing")

    def handle(
        self, *, path: Path, owner: str | None, format: str | None, dry_run: bool, **options: Any
    ) -> None:
        if dry_run:
            with importing.scanned(path, owner=owner, format=format or "") as found:
                self._preview(found.preview())
            return
        try:
            record = importing.import_path(
                path, actor=self.actor, owner=owner, format=format or "", progress=self._progress
            )
        finally:
            self._progress(None)
        self._report(record)

    def _progress(self, fraction: float | None) -> None:
        if self.stderr.isatty():
            line = "" if fraction is None else f"Importing: {fraction:.0%}"
            self.stderr.write(f"\r\x1b[K{line}", str, ending="")
            self.stderr.flush()

    def _preview(self, preview: Preview) -> None:
        self.stdout.write(f"Format: {', '.join(formats.labels()[name] for name in preview.formats)}")
        for owner in preview.owners:
            self.stdout.write(
                f"{owner.key}: {owner.facts:,} facts in {owner.topics:,} topics, {owner.messages:,} messages"
            )
            for topic in owner.shown:
                self.stdout.write(f"  {printable(topic.title)} ({topic.facts:,})")
                for text in topic.first:
                    self.stdout.write(f"    - {printable(text)}")
        self._skipped([[item.place, item.cause] for item in preview.skipped])
        self.stdout.write("This was a dry run: nothing was written.")

    def _report(self, record: Import) -> None:
        self.stdout.write(f"Format: {', '.join(formats.labels()[name] for name in record.formats)}")
        skipped = list(record.skipped)
        for done in record.owner_imports.select_related("owner").order_by("owner__key"):
            skipped += done.skipped
            if record.is_restore:
                facts = f"restored, with {done.stored:,} facts"
            else:
                facts = f"{done.stored:,} stored, {done.duplicate:,} duplicate, {done.held:,} held, "
                facts += f"{done.refused:,} refused"
            self.stdout.write(
                f"{done.owner.key}: {facts}; {done.topics:,} topics, {done.messages:,} new messages"
            )
        self._skipped(skipped)

    def _skipped(self, skipped: list[list[str]]) -> None:
        if skipped:
            self.stdout.write("Skipped, or worth a look:")
        for place, cause in skipped:
            self.stdout.write(f"  {place}: {cause}")
