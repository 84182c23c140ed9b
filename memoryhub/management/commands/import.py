from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from memoryhub.core.text import printable
from memoryhub.exchange import formats, importing
from memoryhub.exchange.items import Skipped
from memoryhub.exchange.models import Import
from memoryhub.exchange.previewing import Preview
from memoryhub.management import base
from memoryhub.memory import sections
from memoryhub.memory.write import Outcome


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
                self._preview(importing.preview_of(found, importing.scopes_for(found, self.actor)))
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
                for fact in topic.shown:
                    mark = "" if fact.outcome == Outcome.STORED else f"[{fact.outcome}] "
                    lines = map(printable, sections.stated(fact.section, fact.text).split("\n"))
                    self.stdout.write(f"    - {mark}" + "\n      ".join(lines))
                if topic.facts > len(topic.shown):
                    self.stdout.write(f"    and {topic.facts - len(topic.shown):,} more")
            counts = ", ".join(f"{owner.outcomes.get(outcome, 0):,} {outcome}" for outcome in Outcome)
            self.stdout.write(f"  It would give: {counts}")
        self._skipped(preview.skipped)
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
            if done.retired:
                self.stdout.write(f"  Retired, since the files no longer say them: {done.retired:,}")
            if done.in_doubt:
                self.stdout.write(f"  No longer in the files, and waiting in the inbox: {done.in_doubt:,}")
        self._skipped([Skipped(*line) for line in skipped])

    def _skipped(self, skipped: list[Skipped]) -> None:
        if skipped:
            self.stdout.write("Skipped, or worth a look:")
        for item in skipped:
            self.stdout.write(f"  {item}")
