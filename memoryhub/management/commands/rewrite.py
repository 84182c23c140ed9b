from memoryhub.core.text import counted
from memoryhub.erasure import rewriting
from memoryhub.management import base


class Command(base.Command):
    help = "Have a worker rewrite the database now, for the erasures that wait for the night."

    def handle(self, **options: object) -> None:
        waiting = rewriting.ask_for_now()
        self.stdout.write(f"A worker rewrites the database now, for {counted(waiting, 'erasure')}.")
