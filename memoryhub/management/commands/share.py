from argparse import ArgumentParser

from memoryhub.core.errors import NotFound
from memoryhub.core.transactions import writing
from memoryhub.management import base
from memoryhub.owners import sharing
from memoryhub.owners.models import Role
from memoryhub.owners.scope import Scope


class Command(base.Command):
    help = "Let other owners' agents read an owner's facts. With no option, list those that can."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("owner", metavar="KEY", help="the owner whose facts are shared")
        parser.add_argument("--with", dest="start", metavar="READER", nargs="+", default=[])
        parser.add_argument("--stop", metavar="READER", nargs="+", default=[])

    def handle(self, *, owner: str, start: list[str], stop: list[str], **options: object) -> None:
        scope = Scope.of(owner, actor=self.actor, role=Role.ADMIN)
        if not scope.exists:
            raise NotFound(f"No owner has the key {owner}. An owner comes into being at its first write.")
        with writing():
            for key in start:
                sharing.share(scope, key)
            for key in stop:
                sharing.end(scope, key)
        for key in sharing.readers(scope).order_by("reader_key").values_list("reader_key", flat=True):
            self.stdout.write(key)
