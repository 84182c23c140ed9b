"""The `memoryhub` program, which `manage.py` also runs."""

import io
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from memoryhub.meaning import heap

USAGE = """\
usage: memoryhub COMMAND [options]

  serve    Start the dashboard, API, MCP server and worker
  worker   Start a worker alone
  user     Create a person, or set a password
  token    Create a token for an agent or a reviewer
  share    Let owners read the facts of another
  import   Import a folder, zip or file of memory
  export   Export one owner or everything
  verify   Check every change chain, and the current state against it
  rewrite  Rewrite the database now, for erasures that wait for the night
  backup   Copy a live SQLite installation

`memoryhub COMMAND --help` describes each. Django's own commands, such as `check`, work too."""


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(USAGE)
        return
    # Owner keys and file names come in any script, whatever the terminal can show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Everything that this program writes holds someone's memory.
    os.umask(0o077)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryhub.settings")
    # Its threads spin after each small product, and take the cores from the requests.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    heap.share_between_threads()
    try:
        django.setup()  # Django's own program would put off a bad setting's error, and end in a traceback.
        execute_from_command_line(["memoryhub", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
