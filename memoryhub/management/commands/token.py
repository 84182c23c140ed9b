from argparse import ArgumentParser

from memoryhub.management import base
from memoryhub.owners import tokens


class Command(base.Command):
    help = "Create a token and print it. It cannot be shown again; the dashboard lists and revokes tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("--name", required=True, help="what the history calls it")
        parser.add_argument("--role", required=True, choices=[role.value for role in tokens.ROLES])
        owners = parser.add_mutually_exclusive_group(required=True)
        owners.add_argument("--owner", metavar="KEY")
        owners.add_argument("--all-owners", action="store_true")

    def handle(self, *, name: str, role: str, owner: str | None, **options: object) -> None:
        self.stdout.write(tokens.create(actor=self.actor, name=name, role=role, owner_key=owner)[1])
