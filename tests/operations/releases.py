"""Write this release's fixtures: a small database, its export, and what the API then answered.

    python -m tests.operations.releases

Run it once for each release, and never change an earlier one's folder: every later release must open them all.
"""

import gzip
import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data/releases"
OWNER, FORGOTTEN, ERASED = "alice", "Smokes a pipe.", "Has a second passport."
# Lists, with those of their fields that time does not change.
LISTS = {
    "/topics": "id title summary version session_ids",
    "/facts": "id topic_id text status verified version section metadata",
    "/facts?status=held": "id text",
    "/facts?status=forgotten": "id text",
    "/facts?status=superseded": "id text replaced_by",
    "/notes": "id path",
    "/receipts": "id subject stage",
    "/changes": "id number at actor reason",
    "/messages/search?q=keep": "id session role text",
    "/proposals": "id topic_id status",
    "/rules": "id action effect",
    "/approvals": "id action arguments",
    "/runs": "id session status output",
    "/files": "id path version",
}


def answers(get, lists):
    return {
        path: [{name: item[name] for name in fields.split()} for item in get(path).json()["items"]]
        for path, fields in lists.items()
    }


def fill():
    """Rows of every kind. Returns a reviewer's API."""
    from django.apps import apps
    from django.conf import settings
    from django.contrib.auth.models import User

    from memoryhub.exchange import importing
    from memoryhub.harness import agents
    from memoryhub.jobs.sweeper import Sweeper
    from memoryhub.memory.model_loader import loader
    from memoryhub.owners import people, visits
    from memoryhub.owners.models import Role
    from tests.live import PASSWORD
    from tests.scripted_model import Reply, ScriptedModel
    from tests.support import DATA, Api, run_jobs, scope_of
    from tests.world import populate

    assert loader.wait(), loader.status.error
    scope, api = scope_of(OWNER, Role.ADMIN), Api(OWNER, "reviewer")
    agents.built_in().save()
    with ScriptedModel(lambda request: Reply("Fed.")) as model:
        settings.LLM, settings.LLM_BASE_URL = "scripted", f"{model.url}/v1"
        ids = populate(scope)
        run_jobs()
    settings.LLM = ""
    api.post(f"/approvals/{ids['approval_id']}/decision", {"decision": "allow"})
    importing.import_path(DATA / "maf-store", actor=scope.actor, owner=OWNER)
    for text, action in ((FORGOTTEN, "forget"), (ERASED, "erase")):
        written = api.call("POST", "/facts", {"topic": "Private", "text": text}, {"Idempotency-Key": action})
        api.post(f"/facts/{written.json()['fact']['id']}/{action}", {})
    api.post("/consolidations", {})
    run_jobs()
    proposal = api.items("/proposals", status="open")[-1]
    api.post(f"/proposals/{proposal['id']}/decision", {"accept": [proposal["hunks"][0]["id"]]})

    user = people.accept(
        people.invite(scope, role="reviewer"), user=people.with_password(User(username="dana"), PASSWORD)
    )
    people.invite(scope, role="viewer")
    visits.last_seen(scope, user)
    fill_team(scope, user)
    fill_derived(scope, api, ids)
    sweeper = Sweeper({}, print, lambda: True)
    sweeper.beat()
    sweeper.do_chores()
    run_jobs()
    ours = [model for model in apps.get_models() if model.__module__.startswith("memoryhub.")]
    assert not (empty := [model for model in ours if not model.objects.exists()]), f"Add a row of {empty}."
    return api


def fill_team(scope, user):
    from django.contrib.auth.models import User

    from memoryhub.owners import defaults, people, sharing, staff
    from memoryhub.owners.models import Submission
    from tests.world import end_user_link

    sharing.share(scope, "carol")
    staff.set_role(user, "viewer", actor=scope.actor)
    defaults.change({"consolidate_after_facts": 30}, "Never note health.", actor=scope.actor, version=None)
    defaults.set_instructions(scope, "Note the pets' names.", version=None)
    people.make_password_link(user, admin=User.objects.create_superuser("admin"))
    end_user_link(scope, {})
    Submission.objects.create(key="0" * 64)


def fill_derived(scope, api, ids):
    """Facts with every newer field, and the rows that recalls, runs and erasures leave."""
    from memoryhub.erasure.models import ExtraWord
    from memoryhub.harness.models import StepRecord
    from memoryhub.memory import flushing
    from tests.world import suspect

    details = {"topic": "Work", "section": ["Office"], "metadata": {"project": "hive"}}
    old = api.post("/facts", details | {"text": "Sits on the second floor."})["fact"]
    api.post("/facts", details | {"text": "Sits on the fifth floor.", "replaces": [old["id"]]})
    api.post("/notes/sync", {"path": "tools.md", "content": "# Tools\n\n- Uses a smoker for the bees.\n"})
    api.post(
        "/messages", {"session": "later", "messages": [{"role": "user", "text": "The garden is in bloom."}]}
    )
    api.get("/messages/search", q="garden")
    flushing.flush_all()
    (bloom,) = api.items("/sessions/messages", session="later")
    suspect(scope, ids | {"message_id": bloom["id"]})
    StepRecord.objects.create(owner=scope.owner, message_id=ids["message_id"], change=0)
    ExtraWord.objects.create(
        owner=scope.owner, job_id=api.post(f"/facts/{old['id']}/erase/preview")["id"], text="floor"
    )


def main(scratch):
    for name in [name for name in os.environ if name.startswith("MEMORYHUB_")]:
        del os.environ[name]
    os.environ |= {"MEMORYHUB_DATA_DIR": str(scratch), "DJANGO_SETTINGS_MODULE": "memoryhub.settings"}
    import django
    from django.core.management import call_command
    from django.db import connection
    from django.test.utils import setup_test_environment

    django.setup()
    setup_test_environment()
    call_command("verify")  # Creates the database.
    api = fill()

    (target := FOLDER / version("django-memoryhub")).mkdir(parents=True, exist_ok=True)
    expected = {"token": api.secret, "lists": LISTS}
    expected["answers"] = answers(lambda path: api.client.get(f"/api/v1{path}"), LISTS)
    assert all(expected["answers"].values())
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    call_command("export", scratch / "export.json")
    connection.cursor().execute("VACUUM INTO %s", [str(scratch / "copy.sqlite3")])
    for source, name in (("export.json", "export.json.gz"), ("copy.sqlite3", "memoryhub.sqlite3.gz")):
        (target / name).write_bytes(gzip.compress((scratch / source).read_bytes(), mtime=0))
    print(f"Wrote {target}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
