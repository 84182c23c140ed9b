from argparse import ArgumentParser

from django.core.management import CommandError

from memoryhub.management import base
from memoryhub.memory.verifying import problems
from memoryhub.owners.models import Owner


class Command(base.Command):
    help = "Check every change chain, and the current state against it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="KEY", help="check only this owner")

    def handle(self, *, owner: str | None, **options: object) -> None:
        owners = Owner.objects.order_by("id")
        if owner is not None:
            owners = owners.filter(pk=self.scope(owner, existing=True).owner.id)
        found = [f"{each.key}: {problem}" for each in owners for problem in problems(each)]
        if found:
            raise CommandError(
                "\n".join([f"The history does not verify ({len(found):,} found).", *found[:50]])
            )
        self.stdout.write(
            f"Verified {sum(each.number for each in owners):,} changes of {len(owners):,} owners."
        )
