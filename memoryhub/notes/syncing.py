"""One file's way through a sync: find its note, merge its edits, and answer with what the file is to hold."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db import IntegrityError

from memoryhub.client.notes import Synced
from memoryhub.consolidation import by_rule
from memoryhub.core import limits
from memoryhub.core.errors import Conflict, Invalid, TooLarge
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.memory import queries, validation
from memoryhub.memory.forgetting import sweeping
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.notes import listing, names, screening
from memoryhub.notes.base import Base
from memoryhub.notes.document import Document
from memoryhub.notes.markdown.blocks import Block, Kind, parse
from memoryhub.notes.merging import Merge
from memoryhub.notes.models import Note
from memoryhub.notes.rendering import Overlay, render
from memoryhub.notes.reporting import Aftermath
from memoryhub.owners.scope import Can, Scope

ATTEMPTS = 5


@dataclass(kw_only=True)
class Upload:
    """What a folder has of one file."""

    # This is None if the folder does not have the file. With a base, that means that it was deleted.
    content: str | None
    base: str | None = None
    session: str = ""
    dry_run: bool = False


def sync_file(
    scope: Scope, project: str, path: str, upload: Upload, *, note_id: str = "", moved: bool = False
) -> Synced:
    """`note_id` names a note to download. `moved` says that the folder renamed the base's file to this path."""
    names.valid_project(project)
    names.valid_path(path)

    def find(base: Base | None) -> Note:
        notes = scope.rows(Note).filter(project=project)
        found = notes.filter(pk=base.note if base else note_id).first() or notes.filter(path=path).first()
        if found:
            return scope.checked([found])[0]
        if notes.count() >= limits.PROJECT_NOTES:
            raise TooLarge(f"The project is at its limit of {limits.PROJECT_NOTES:,} notes.")
        note = Note(project=project)
        note.path = names.shown_path(note.id, path, Sieve.of(scope))
        return note

    return _sync(scope, find, upload, new_path=path if moved else "")


def read_topic(scope: Scope, topic_id: str) -> Synced:
    scope.require(Can.RECALL)
    sweeping.finish(scope)
    note = _note_of(scope, topic_id)
    sieve = Sieve.of(scope)
    rendered = render(Document(scope, note), Overlay(), sieve)
    return Synced(
        id=note.id,
        path=names.shown_path(note.id, note.path, sieve),
        content=rendered.content,
        base=rendered.base.encoded() if rendered.base else None,
    )


def write_topic(scope: Scope, topic_id: str, upload: Upload) -> Synced:
    def find(base: Base | None) -> Note:
        note = _note_of(scope, topic_id)
        if base is None or base.note != note.id:
            raise Invalid("Give the base that came with this topic's note.")
        return note

    return _sync(scope, find, upload)


def _note_of(scope: Scope, topic_id: str) -> Note:
    """A topic that has no stored note reads as a plain list. Its note then takes the topic's id."""
    topic = scope.get(queries.visible_topics(scope), topic_id)
    return scope.rows(Note).filter(topic=topic).first() or Note(id=topic.id, topic=topic)


def _sync(scope: Scope, find: Callable[[Base | None], Note], upload: Upload, new_path: str = "") -> Synced:
    scope.require(Can.WRITE)
    validation.valid_session(upload.session)
    sweeping.finish(scope)
    if upload.content is not None and not upload.dry_run:
        scope.lock_owner()
    for _ in range(ATTEMPTS):
        base = Base.decoded(upload.base) if upload.base else None
        note = find(base)
        # A base from another installation, or from an owner that was erased, says nothing about this note.
        if base and base.note != note.id:
            base = None
        try:
            return _attempt(scope, note, base, upload, new_path if new_path != note.path else "")
        except (Conflict, IntegrityError):
            continue
    raise Conflict("The note kept changing while this file was merged. Try again.")


def _attempt(scope: Scope, note: Note, base: Base | None, upload: Upload, new_path: str) -> Synced:
    # The stamp is read before the note, so that any later change gives a folder another one.
    stamp = _stamp_of(scope, note)
    sieve = Sieve.of(scope)
    document = Document(scope, note)
    merge = Merge(document, base, _blocks_of(upload.content), sieve, upload.session)
    if merge.is_new_file or new_path:
        screening.check_path(merge.policy, new_path or note.path)
    if upload.dry_run:
        merge.settle()
    elif new_path or not merge.is_empty:
        _save(merge, new_path)
        stamp = _stamp_of(scope, note)
        sieve = Sieve.of(scope)
        document = Document(scope, note, document.layout)
        if not scope.rows(Note).filter(pk=note.pk, revision=note.revision).exists():
            stamp = ""
    aftermath = Aftermath(merge, document, sieve.tombstones, dry_run=upload.dry_run)
    rendered = render(document, aftermath.overlay, sieve)
    if aftermath.refused or document.layout.unstored:
        # The rule may be lifted, so the next sync must offer these lines again.
        stamp = ""
    return Synced(
        id=note.id,
        path=names.shown_path(note.id, note.path, sieve),
        content=rendered.content,
        base=rendered.base.encoded() if rendered.base else None,
        stamp=stamp,
        report=aftermath.report(rendered),
    )


def _save(merge: Merge, new_path: str) -> None:
    scope, note = merge.scope, merge.document.note
    with one_transaction():
        merge.save()
        if new_path:
            with writing():
                _move(scope, note, new_path)
    if merge.questions and merge.questions.proposal:
        by_rule.apply_rules(scope, merge.questions.proposal.id)


def _move(scope: Scope, note: Note, path: str) -> None:
    for other in scope.rows(Note).filter(project=note.project, path=path).select_related("topic"):
        if not other.topic.gone and (other.topic.size or not other.deleted):
            raise Invalid("Another note has this path.")
        scope.rows(Note).filter(pk=other.pk).update(path=names.neutral_path(other.id, path))
    note.path = path
    scope.rows(Note).filter(pk=note.pk).update(path=path)


def _stamp_of(scope: Scope, note: Note) -> str:
    return next((listed.stamp for listed in listing.stamped(scope, scope.rows(Note).filter(pk=note.pk))), "")


def _blocks_of(content: str | None) -> list[Block] | None:
    if content is None:
        return None
    blocks = parse(limits.checked(content, "file", limits.NOTE, required=False))
    facts = sum(block.kind == Kind.FACT for block in blocks)
    if facts > limits.NOTE_FACTS or len(blocks) > 2 * limits.NOTE_FACTS:
        raise TooLarge(
            f"The file has {facts:,} facts in {len(blocks):,} blocks; the limit is {limits.NOTE_FACTS:,} facts."
        )
    return blocks
