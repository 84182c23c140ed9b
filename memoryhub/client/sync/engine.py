"""One two-way sync of a folder. It can be interrupted anywhere, and the next one goes on from there."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .. import notes
from ..notes import ListedNote, Report, Synced, path_fault
from ..transport import MemoryHubError, Sender
from .folder import ChangedMeanwhile, Folder, Untouchable, digest_of
from .records import Record, Records

DEFAULT_PROJECT = "default"
# The server answers with these for one file. After any other failure it is no use to try the next file.
_ABOUT_ONE_FILE = (409, 413, 422)


class Refused(Exception):
    """The folder is not to be synced like this. The message says why."""


@dataclass
class FileResult:
    path: str
    report: Report = field(default_factory=Report)
    # What happened to the file on disk, such as "created".
    on_disk: list[str] = field(default_factory=list)
    # Why the file was left alone.
    skipped: str = ""
    failed: bool = False

    def sentences(self) -> list[str]:
        """What this sync did, and what still waits."""
        return [*self.news(), *self.report.waiting]

    def news(self) -> list[str]:
        report = self.report
        counts = {
            "added": report.added,
            "corrected": report.corrected,
            "proposed for review": report.proposed,
        }
        done = [f"{count:,} {what}" for what, count in counts.items() if count] + self.on_disk
        summary = [", ".join(done) + "."] if done else []
        return [*summary, *report.notices, *filter(None, [self.skipped])]


class Sync:
    def __init__(
        self,
        client: Sender,
        folder: Folder,
        records: Records,
        *,
        project: str | None = None,
        session: str = "",
        dry_run: bool = False,
    ) -> None:
        self.client = client
        self.folder = folder
        self.records = records
        self.named_project = project
        self.project = project or DEFAULT_PROJECT
        self.session = session
        self.dry_run = dry_run
        # One for each file that has been looked at. They are there also if `run` raises.
        self.results: list[FileResult] = []

    def run(self) -> list[FileResult]:
        listed = self._join_project()
        if not self.folder.only and not self.folder.root.exists():
            # A folder that is gone as a whole is filled again. Only files that are missing from it count as deleted.
            self.records.clear(binding=False)
        if not self.dry_run:
            self.folder.root.mkdir(parents=True, exist_ok=True)
        self._recover()
        known = self.records.files()
        present = set(self.folder.paths())
        paths = sorted({*present, *known})
        stamps = {note.id: note.stamp for note in listed}
        renamed = self._renamed(present, known, listed)
        for path in paths:
            if path not in renamed.values():
                old_path = renamed.get(path, "")
                self._guarded(path, known.get(old_path or path), stamps, old_path=old_path)
        # The server may have moved a file just now, so the records are read again.
        have = {record.id for record in (*known.values(), *self.records.files().values())}
        for note in listed:
            is_wanted = self.folder.covers(note.path) or (path_fault(note.path) and not self.folder.only)
            if note.id not in have and note.path not in paths and is_wanted:
                self._guarded(note.path, None, stamps, note_id=note.id)
        return self.results

    def _join_project(self) -> list[ListedNote]:
        """A folder belongs to one project of one owner, so that two projects never mix."""
        binding = self.records.binding()
        if binding and not self.named_project:
            self.project = binding[1]
        answer = self.client.send(notes.notes(self.project))
        if (
            binding
            and binding != (answer.owner, self.project)
            and not (self.records.files() or self.folder.paths())
        ):
            # Nothing can mix yet, so a mistyped name is simply put right.
            self.records.clear(binding=True)
            binding = None
        if binding and binding != (answer.owner, self.project):
            raise Refused(
                f"{self.folder} belongs to the project {binding[1]!r} of {binding[0]!r}. "
                "To take its files elsewhere, add --start-over."
            )
        if binding is None:
            if answer.items and not self.named_project and self.folder.paths():
                raise Refused(
                    f"{self.folder} has notes of its own, and so has the project {self.project!r}. "
                    f"Name a new project with --project NAME, or join that one with --project {self.project}."
                )
            self.records.bind(answer.owner, self.project)
        return answer.items

    def _recover(self) -> None:
        """Find out whether an interrupted sync got to write the file that it was about to."""
        for path, record in self.records.intents().items():
            try:
                draft = self.folder.draft_of(path)
                was_written = digest_of(self.folder.read(path)) == record.digest
            except (Untouchable, OSError):
                self.records.abandon(path)
                continue
            # A draft is gone only once it has become the file, which may have been edited again since.
            if was_written or (record.digest and not draft.exists()):
                self.records.save(path, record)
            else:
                self.records.abandon(path)
        if not self.dry_run:
            self.folder.remove_drafts()

    def _renamed(
        self, present: set[str], known: dict[str, Record], listed: list[ListedNote]
    ) -> dict[str, str]:
        """By the path of a new file, the path of the missing one that it was."""
        missing = {path: record for path, record in known.items() if record.digest and path not in present}
        id_at = {note.path: note.id for note in listed}
        renamed = {}
        for path in sorted(present - known.keys()) if missing else ():
            try:
                digest = digest_of(self.folder.read(path))
            except (Untouchable, OSError):
                continue
            for old_path, record in missing.items():
                # The server has the new name already if an earlier sync was cut off.
                if id_at.get(path) == record.id or (path not in id_at and digest == record.digest):
                    renamed[path] = old_path
                    del missing[old_path]
                    break
        return renamed

    def _guarded(
        self,
        path: str,
        record: Record | None,
        stamps: dict[str, str],
        *,
        old_path: str = "",
        note_id: str = "",
    ) -> None:
        """Trouble with one file does not stop the others."""
        result = FileResult(path)
        try:
            self._sync_file(result, record, stamps, old_path, note_id)
        except ChangedMeanwhile:
            result.skipped = "It changed during the sync, and was left as it is until the next one."
        except Untouchable as error:
            result.skipped = f"Skipped. {error}"
            result.failed = bool(note_id)
        except OSError as error:
            result.skipped = f"Skipped. {error.strerror}."
            result.failed = True
        except MemoryHubError as error:
            if error.status not in _ABOUT_ONE_FILE:
                raise
            result.skipped = f"Skipped. {error}"
            result.failed = True
        self.results.append(result)

    def _sync_file(
        self, result: FileResult, record: Record | None, stamps: dict[str, str], old_path: str, note_id: str
    ) -> None:
        path = result.path
        old = self.folder.read(path)
        if (
            record
            and not old_path
            and record.digest == digest_of(old)
            and record.stamp == stamps.get(record.id)
        ):
            result.report.waiting = record.waiting
            return
        call = notes.sync_note(
            self.project,
            path,
            _text_of(path, old),
            base=record.base if record else None,
            id=note_id,
            moved=bool(old_path),
            session=self.session,
            dry_run=self.dry_run,
        )
        answer = self.client.send(call)
        result.report = answer.report
        if old_path:
            result.on_disk.append(f"renamed from {old_path}")
            if record:
                self.records.save(path, record.model_copy(update={"stamp": ""}), instead_of=old_path)
        elif old is not None and (record is None or record.digest != digest_of(old)) and not result.news():
            result.on_disk.append("sent")
        self._take(result, answer, old)

    def _take(self, result: FileResult, answer: Synced, old: bytes | None) -> None:
        """Make the file hold what the server answered, and note that it does."""
        path = result.path
        new = None if answer.content is None else answer.content.encode()
        moves = new is not None and answer.path != path and not self.folder.only and not self.dry_run
        # Until the file has its new name, the record has no stamp, so that the next sync tries again.
        record = Record(
            id=answer.id,
            digest=digest_of(new),
            base=answer.base,
            stamp="" if moves else answer.stamp,
            waiting=answer.report.waiting,
        )
        if new != old:
            if not self.dry_run:
                self._write(path, record, old, new)
            result.on_disk.append(_difference(old, new))
        self.records.save(path, record)
        if moves and new is not None:
            self._move(result, answer, record, new)

    def _move(self, result: FileResult, answer: Synced, record: Record, content: bytes) -> None:
        """Give the file the name that its note has been given elsewhere."""
        target = answer.path
        if self.folder.read(target) is None:
            record = record.model_copy(update={"stamp": answer.stamp})
        elif (occupant := self.records.files().get(target)) is None or answer.report.waiting:
            raise Untouchable(f"Its note is now called {target}, and another file has that name.")
        elif occupant.id == record.id:
            # Both files have been merged into one note, so one of them is enough.
            no_record = Record(id=record.id, digest="", base=None, stamp="")
            self._write(result.path, no_record, content, None)
            self.records.save(result.path, no_record)
            result.on_disk.append(f"merged into {target}")
            return
        else:
            # Two files may have swapped their names. This one makes way, and moves again in the next sync.
            target = f"note-{record.id}{PurePosixPath(target).suffix}"
        self.folder.rename(result.path, target)
        self.records.save(target, record, instead_of=result.path)
        result.on_disk.append(f"renamed to {target}")

    def _write(self, path: str, record: Record, old: bytes | None, new: bytes | None) -> None:
        if new is not None:
            self.folder.write_draft(path, new)
        self.records.intend(path, record)
        try:
            self.folder.swap(path, old=old, delete=new is None)
        except (ChangedMeanwhile, OSError):
            self.records.abandon(path)
            self.folder.draft_of(path).unlink(missing_ok=True)
            raise


def _text_of(path: str, content: bytes | None) -> str | None:
    if content is None:
        return None
    try:
        path.encode()
        text = content.decode()
    except UnicodeError:
        raise Untouchable("It or its name is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise Untouchable("It has a NUL character, so it is not UTF-8 text.")
    return text


def _difference(old: bytes | None, new: bytes | None) -> str:
    if old is None:
        return "created here"
    if new is None:
        return "deleted here"
    before, after = (Counter(filter(bytes.strip, content.splitlines())) for content in (old, new))
    return f"updated here (+{(after - before).total()} -{(before - after).total()} lines)"
