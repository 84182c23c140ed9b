"""One row of every kind for an owner, each holding a marker, by the URL parameter that names it."""

from django.contrib.auth.models import User

from memoryhub.approvals import requests, rules
from memoryhub.approvals.matching.rules import Call
from memoryhub.consolidation import deciding, proposing
from memoryhub.erasure import requests as erasures
from memoryhub.erasure import rewriting
from memoryhub.erasure.models import Receipt
from memoryhub.exchange import samples, uploads
from memoryhub.exchange.models import Import, OwnerImport
from memoryhub.harness import runs
from memoryhub.harness.files.store import Folder
from memoryhub.harness.models import Run
from memoryhub.jobs import runner
from memoryhub.jobs.models import Job
from memoryhub.jobs.queue import enqueue
from memoryhub.memory import facts, recall, transcripts
from memoryhub.memory.models import Change, Pair, Source, Suspect, Topic
from memoryhub.memory.traces import recording
from memoryhub.memory.transcripts import NewMessage
from memoryhub.notes import syncing
from memoryhub.owners import end_users, people, tokens
from memoryhub.owners.models import Role, Share
from tests.support import PageClient, remember, scope_of, write

MARKER = "zebrafish"


def populate(scope):
    fact = write(scope, f"Keeps {MARKER}.", f"Pets {MARKER}", session=f"chat {MARKER}").fact
    (forgotten,) = remember(scope, f"Owes money to the {MARKER} club.")
    facts.forget(scope, forgotten.id, reason=MARKER)
    held = write(scope, f"The {MARKER} password is hunter2!x").fact
    (message,) = transcripts.append(
        scope, f"chat {MARKER}", [NewMessage(role="user", text=f"I keep {MARKER}.")]
    )
    recall.search(scope, MARKER, session=f"chat {MARKER}")
    recording.flush()
    token, _ = tokens.create(actor=scope.actor, name=MARKER, role="agent", owner_key=scope.owner.key)
    condition = {"argument": "to", "op": "equals", "value": MARKER}
    rule = rules.create(scope, action=MARKER, effect="ask", conditions=[condition])
    approval = requests.request(scope, Call(MARKER, {"to": MARKER}, f"chat {MARKER}"))
    proposal = proposing.from_outside(scope, topic_id=fact.topic_id, version=1, facts=[])
    syncing.sync_file(scope, "default", f"{MARKER}.md", syncing.Upload(content=f"# About {MARKER}\n"))
    upload = Import.objects.create(name=MARKER, actor=str(scope.actor), status="done")
    OwnerImport.objects.create(owner=scope.owner, batch=upload, skipped=[[MARKER, "A note."]])
    run = runs.start(scope, f"Feed the {MARKER}.", session=f"chat {MARKER}")
    file = Folder(scope).write(f"{MARKER}.md", MARKER, overwrite=False, description=MARKER)
    return {
        "run_id": run.id,
        "file_id": file.id,
        "proposal_id": proposal.id,
        "hunk_id": proposal.hunks.get().id,
        "name": "list_memory_topics",
        "import_id": upload.id,
        "rule_id": rule.id,
        "approval_id": approval.id,
        "owner_id": scope.owner.id,
        "owner_key": scope.owner.key,
        "forgotten_id": forgotten.id,
        "session_key": f"chat {MARKER}",
        "fact_id": fact.id,
        "topic_id": fact.topic_id,
        "change_id": scope.rows(Change).latest("number").id,
        "message_id": message.id,
        "source_id": scope.rows(Source).get(fact=fact).id,
        "held_id": held.id,
        "group_name": "credential",
        "suspect_id": "none",
        "pair_id": "none",
        "receipt_id": "none",
        "session_id": message.session_id,
        "job_id": enqueue(scope, "memory.recheck").id,
        "token_id": token.id,
        "secret": "guess",
    }


# Each function below adds what one kind of request needs to a populated owner. It returns any new ids.


def latest_change(scope, ids):
    """Nothing has happened since, so it can be undone."""
    write(scope, "Likes figs.")
    return {"change_id": scope.rows(Change).latest("number").id}


def second_topic(scope, ids):
    return {"other_topic_id": write(scope, "Likes figs.", "Fruit").fact.topic_id}


def harmless_proposal(scope, ids):
    """It merges two wordings of one fact, so its hunk has no flag."""
    fact, _ = remember(scope, "Has a cat.", "Has a cat called Mochi.", topic="Cats")
    version = scope.get(Topic, fact.topic_id).version
    proposal = proposing.from_outside(
        scope, topic_id=fact.topic_id, version=version, facts=["Has a cat called Mochi."]
    )
    return {"proposal_id": proposal.id}


def accepted_batch(scope, ids):
    proposal_id = harmless_proposal(scope, ids)["proposal_id"]
    deciding.accept_unflagged(scope, proposal_id, batch="together")
    return {"change_id": scope.rows(Change).get(batch="together").id}


def rejected_proposal(scope, ids):
    deciding.decide(scope, ids["proposal_id"], accept=[])


def failed_job(scope, ids):
    Job.objects.filter(pk=ids["job_id"]).update(status=Job.Status.FAILED)


def failed_run(scope, ids):
    Run.objects.filter(pk=ids["run_id"]).update(status=Run.Status.FAILED)


def deleted_file(scope, ids):
    Folder(scope).delete(f"{MARKER}.md")


def question(scope, ids):
    call = Call("ask_user", {"questions": [{"question": f"Which {MARKER}?"}]}, "questions")
    return {"approval_id": requests.request(scope, call, needs_person=True).id}


def erasure_preview(scope, ids):
    job = erasures.preview(scope, fact_id=ids["fact_id"])
    runner.run(job.id)
    return {"job_id": job.id}


def erasure(scope, ids):
    return {"job_id": erasures.erase_fact(scope, ids["fact_id"]).id}


def receipt(scope, ids):
    job = erasures.erase_fact(scope, ids["fact_id"])
    Receipt.objects.create(id=job.id, owner=scope.owner, subject=Receipt.Subject.FACT, remaining=0)
    return {"job_id": job.id, "receipt_id": job.id}


def put_off_rewrite(scope, ids):
    made = receipt(scope, ids)
    rewriting.put_off(Receipt.objects.all())
    return made


def suspect(scope, ids):
    made = Suspect.objects.create(
        owner=scope.owner, receipt_id=ids["job_id"], place="messages", row_id=ids["message_id"]
    )
    return {"suspect_id": made.id}


def outdated_pair(scope, ids, verdict=Pair.Verdict.LIKELY):
    first, second = remember(scope, f"Keeps one {MARKER}.", f"Keeps two {MARKER}.")
    digests = {"first_digest": first.digest, "second_digest": second.digest}
    made = Pair.objects.create(
        owner=scope.owner, first=first, second=second, verdict=verdict, odds=2, **digests
    )
    return {"pair_id": made.id}


def true_pair(scope, ids):
    return outdated_pair(scope, ids, Pair.Verdict.BOTH_TRUE)


def installation_rule(scope, ids):
    installation = rules.Installation.of(User.objects.get(username="admin"))
    return {"rule_id": rules.create(installation, action="send_mail", effect="ask").id}


def previewed_upload(scope, ids):
    reviewer = User.objects.get(username="reviewer")
    upload = uploads.receive(reviewer, name=f"{MARKER}.txt", chunks=[b"Likes figs."], owner=scope.owner.key)
    uploads.make_preview(upload)
    return {"import_id": upload.id}


def reviewers_import(scope, ids):
    Import.objects.filter(pk=ids["import_id"]).update(user=User.objects.get(username="reviewer"))


def sample_owners(scope, ids):
    samples.load()


def invitation(scope, ids):
    return {"secret": people.invite(scope_of(scope.owner.key, Role.ADMIN), role="viewer")}


def end_user_link(scope, ids):
    token, _ = tokens.create(actor=scope.actor, name="backend", role="reviewer", owner_key=scope.owner.key)
    return {"secret": end_users.make_link(scope, token, name="Alice")[1]}


def visitor(scope):
    """A browser that has used a link to the end user's page."""
    client = PageClient()
    client.post(f"/me/open/{end_user_link(scope, {})['secret']}")
    return client


def password_link(scope, ids):
    person, admin = User.objects.get(username="stranger"), User.objects.get(username="admin")
    return {"secret": people.make_password_link(person, admin=admin)}


def forgotten_fact(scope, ids):
    return {"fact_id": ids["forgotten_id"]}


def built_in_agent(scope, ids):
    return {"name": "assistant"}


def reader(scope, ids):
    Share.objects.create(owner=scope.owner, reader_key="carol")
