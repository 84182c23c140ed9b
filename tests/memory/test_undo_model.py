"""Random histories of sessions, imports, accepted proposals and undos, against a simple model of who gave what."""

import random
from dataclasses import dataclass, field

import pytest

from memoryhub.consolidation import deciding, proposing
from memoryhub.consolidation.snapshot import Rewrite, Snapshot
from memoryhub.core.errors import Conflict
from memoryhub.exchange import undoing as imports
from memoryhub.memory import topics, undoing
from memoryhub.memory.verifying import problems
from tests.exchange.support import bring, folder
from tests.support import fresh, recalled, write

TEXTS = ["Plays the cello.", "Lives in Leeds.", "Drives a Volvo.", "Speaks Finnish.", "Keeps bees."]
SESSIONS = ["a", "b", "c"]


@dataclass(eq=False)
class Entry:
    """The model's fact. It is in memory while it is not merged, and a writer of it or of a part stands."""

    text: str
    writers: set = field(default_factory=set)
    parts: list = field(default_factory=list)

    def is_given(self):
        return bool(self.writers) or any(part.is_given() for part in self.parts)

    def forget_writer(self, writer):
        self.writers.discard(writer)
        for part in self.parts:
            part.forget_writer(writer)

    def find(self, text):
        found = (part.find(text) for part in self.parts)
        return self if self.text == text else next(filter(None, found), None)


class History:
    def __init__(self, scope, chance, files):
        self.scope, self.chance, self.files = scope, chance, files
        self.entries, self.imports, self.merges = [], [], []

    def live(self):
        return [entry for entry in self.entries if entry.is_given()]

    def unmerged_texts(self):
        """Texts to write. One that is merged away is left out: an import and a session treat it differently."""
        merged = [part for _, entry in self.merges for part in entry.parts]
        return [text for text in TEXTS if not any(part.find(text) for part in merged)]

    def give(self, writer, text):
        entry = next((entry for entry in self.live() if entry.text == text), None)
        if entry is None:
            self.entries.append(entry := Entry(text))
        entry.writers.add(writer)

    def write(self):
        session = self.chance.choice(SESSIONS)
        if choices := self.unmerged_texts() + [entry.text for entry in self.live()]:
            text = self.chance.choice(choices)
            write(self.scope, text, session=session)
            self.give(session, text)

    def bring(self):
        if not (choices := self.unmerged_texts()):
            return
        texts = self.chance.sample(choices, min(2, len(choices)))
        # A file with an earlier one's name would count as an edit of it, and retire what it lacks.
        name = f"notes-{self.chance.getrandbits(30)}.md"
        folder(self.files, {name: "## Notes\n" + "".join(f"- {text}\n" for text in texts)})
        record = bring(self.files / name, owner="alice")
        self.imports.append(record)
        for text in texts:
            self.give(record.id, text)

    def merge(self):
        """A proposal rewords one fact, or merges two."""
        if not (live := self.live()):
            return
        parts = self.chance.sample(live, min(len(live), self.chance.randint(1, 2)))
        merged = Entry(f"Wording number {self.chance.getrandbits(30)}.", parts=parts)
        snapshot = Snapshot.of(self.scope, topics.titled(self.scope, "Notes"), None)
        old = [fact for fact in snapshot.facts if fact.text in [part.text for part in parts]]
        proposal = proposing.store(
            snapshot, proposing.checked(snapshot, [Rewrite(old, [merged.text])]), author="outside"
        )
        decided = deciding.decide(self.scope, proposal.id, accept=[hunk.id for hunk in proposal.hunks.all()])
        self.entries = [entry for entry in self.entries if entry not in parts] + [merged]
        self.merges.append((decided, merged))

    def undo_session(self):
        session = self.chance.choice(SESSIONS)
        undoing.undo_session(self.scope, session)
        for entry in self.entries:
            entry.forget_writer(session)

    def undo_import(self):
        if self.imports:
            record = self.imports.pop(self.chance.randrange(len(self.imports)))
            imports.undo(self.scope, record.owner_imports.get())
            for entry in self.entries:
                entry.forget_writer(record.id)

    def undo_merge(self):
        if not self.merges:
            return
        proposal, merged = merge = self.chance.choice(self.merges)
        if merged not in self.entries:  # A later proposal has merged it into another.
            with pytest.raises(Conflict):
                undoing.undo(self.scope, proposal.change_id)
            return
        undoing.undo(self.scope, proposal.change_id)
        assert fresh(proposal).status == "open"
        self.merges.remove(merge)
        self.entries.remove(merged)
        self.entries += merged.parts


@pytest.mark.parametrize("seed", range(12))
def test_a_fact_stays_exactly_while_a_writer_gives_it(alice, tmp_path, seed):
    history = History(alice, random.Random(seed), tmp_path)
    steps = [history.write] * 3 + [history.bring, history.merge] * 2
    steps += [history.undo_session, history.undo_import, history.undo_merge] * 2
    for number in range(40):
        step = history.chance.choice(steps)
        step()
        expected = sorted(entry.text for entry in history.live())
        assert sorted(recalled(alice)) == expected, f"after step {number}, {step.__name__}"
    assert list(problems(fresh(alice.owner))) == []
