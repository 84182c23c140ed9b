import sys
from argparse import ArgumentParser
from getpass import getpass

from django.contrib.auth.models import User

from memoryhub.core import limits
from memoryhub.core.errors import Invalid, NotFound
from memoryhub.core.text import counted
from memoryhub.management import base
from memoryhub.owners import people, revoking, staff
from memoryhub.owners.models import Member


class Command(base.Command):
    help = "Create a person, set a password, or give a person a role for an owner."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create", "password", "grant"])
        parser.add_argument("name")
        parser.add_argument(
            "--admin", action="store_true", help="with create: an admin of the whole installation"
        )
        parser.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )
        parser.add_argument("--owner", metavar="KEY", help="with grant or create: the owner")
        parser.add_argument("--all-owners", action="store_true", help="in place of --owner: make them staff")
        parser.add_argument(
            "--role", choices=people.ROLES, default="reviewer", help="the role for that owner"
        )

    def handle(
        self,
        *,
        action: str,
        name: str,
        admin: bool,
        owner: str | None,
        all_owners: bool,
        role: str,
        password_stdin: bool,
        **options: object,
    ) -> None:
        if admin and action != "create":
            raise Invalid("--admin goes with create. The People page makes an existing person an admin.")
        limits.storable(name, "name")
        if all_owners and (owner is not None or role not in staff.ROLES):
            raise Invalid("--all-owners goes without --owner, and with the role viewer or reviewer.")
        needs_owner = action == "grant" and not all_owners
        scope = self.scope(owner or "") if owner is not None or needs_owner else None
        user = User.objects.filter(username=name).first()
        if action == "create":
            user = User(username=name, is_superuser=admin)
        if user is None:
            raise NotFound(f"There is no person named {name!r}.")
        if action != "grant":
            people.with_password(user, limits.storable(self._password(password_stdin), "password"))
            people.save_person(
                user, actor=self.actor, event="person.created" if action == "create" else "person.password"
            )
        if all_owners:
            staff.set_role(user, role, actor=self.actor)
        elif scope and scope.rows(Member).filter(user=user).exists():
            revoked = revoking.change_member(scope, user, role=role)
            if revoked.tokens:
                self.stdout.write(f"Revoked {counted(revoked.tokens, 'token')} that they made as an admin.")
        elif scope:
            people.set_member(scope, user=user, role=role)
        self.stdout.write(f"Saved {name}.")

    def _password(self, from_stdin: bool) -> str:
        if from_stdin:
            return sys.stdin.readline().rstrip("\r\n")
        if not sys.stdin.isatty():
            raise Invalid("There is no terminal to ask for the password. Use --password-stdin.")
        password = getpass("Password: ")
        if password != getpass("Again: "):
            raise Invalid("The two passwords differ.")
        return password
