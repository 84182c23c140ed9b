from argparse import ArgumentParser
from pathlib import Path

from django.template.defaultfilters import pluralize

from memoryhub.exchange.exporting import NEEDS, Export
from memoryhub.management import base


class Command(base.Command):
    help = "Export one owner or everything."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", type=Path, metavar="PATH", help="a file, a .zip, or a new or empty folder"
        )
        parser.add_argument("--owner", metavar="KEY", help="export only this owner")
        parser.add_argument("--format", choices=NEEDS, help="json, unless PATH ends in .md")

    def handle(self, *, path: Path, owner: str | None, format: str | None, **options: object) -> None:
        if format is None:
            format = "markdown" if path.suffix.lower() == ".md" else "json"
        export = Export(self.actor if owner is None else self.scope(owner, existing=True), format)
        place = export.to_path(path)
        self.stdout.write(
            f"Exported {export.owners:,} owner{pluralize(export.owners)} as {format} to {place}."
        )
