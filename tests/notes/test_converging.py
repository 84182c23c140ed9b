"""Random edits on two folders and in the dashboard, with syncs cut off anywhere, converge and lose nothing.

Every text has a word of its own. A word may be missing in the end only if somebody took it out on purpose.
"""

import os
import random
import re
from contextlib import suppress
from itertools import count

import pytest

from memoryhub.client.sync.folder import Folder
from memoryhub.client.sync.records import Records
from memoryhub.client.transport import Sender
from memoryhub.consolidation import checking
from memoryhub.consolidation.models import Hunk
from memoryhub.memory import facts
from memoryhub.memory.models import RECALLED, Fact, FactVersion, Status
from memoryhub.memory.verifying import problems
from memoryhub.notes.markdown.blocks import Kind, parse
from memoryhub.notes.models import Note
from tests.exchange.support import folder
from tests.notes.support import decide_all, open_proposals
from tests.support import fresh, write

SEEDS = int(os.environ.get("TEST_SYNC_SEEDS", "10"))
STEPS = 40
WORD = re.compile(r"w\d+x")
# A sync can be cut off just before or just after any of these.
STEPS_OF_A_SYNC = [(Sender, "send"), (Folder, "write_draft"), (Folder, "swap"), (Folder, "rename")]
STEPS_OF_A_SYNC += [(Records, name) for name in ("bind", "intend", "save")]


class Killed(BaseException):
    pass


class World:
    def __init__(self, seed, reviewer, machines):
        self.random = random.Random(seed)
        self.reviewer, self.machines = reviewer, machines
        self.numbers = count()
        # These are all the words that were written, those that somebody removed, and those that were forgotten.
        self.written, self.removed, self.forgotten = set(), set(), set()

    def word(self):
        word = f"w{next(self.numbers)}x"
        self.written.add(word)
        return word

    def sentence(self):
        verb = self.random.choice(
            ["runs nightly", "needs a review", "is kept in the vault", "was slow in May"]
        )
        return f"The {self.word()} job {verb}."

    def some_file(self, machine):
        names = sorted(name for name in machine.files() if name.endswith(".md"))
        return self.random.choice(names) if names else None

    def edit_a_file(self, machine):
        name = self.some_file(machine)
        action = self.random.choice(
            ["add"] * 4 + ["change"] * 4 + ["remove", "heading", "swap", "whole", "new"]
        )
        if name is None or action == "new":
            name = self.random.choice(["a.md", "b.md", "sub/c.md"])
            if not (machine.root / name).exists():
                folder(machine.root, {name: f"# {self.word()}\n\n- {self.sentence()}\n- {self.sentence()}\n"})
            return
        path, before = machine.root / name, machine.read(name)
        lines = before.splitlines(keepends=True) or [""]
        at = self.random.randrange(len(lines))
        if action == "whole":
            self.delete_or_rename(machine, path)
            return
        if action == "add":
            lines.insert(
                at, self.random.choice(["- {}\n", "- {}\n", "\n{}\n\n", "  - {}\n"]).format(self.sentence())
            )
        elif action == "change":
            lines[at] = WORD.sub(lambda _: self.word(), lines[at], count=1)
        elif action == "remove":
            del lines[at : at + self.random.randint(1, 3)]
        elif action == "heading":
            lines.insert(
                at, self.random.choice(["\n## {}\n", "\n### {}\n", "\nFor {}:\n"]).format(self.word())
            )
        else:
            lines.insert(self.random.randrange(len(lines)), lines.pop(at))
        after = "".join(lines)
        self.removed |= set(WORD.findall(before)) - set(WORD.findall(after))
        path.write_text(after)

    def delete_or_rename(self, machine, path):
        if self.random.random() < 0.5:
            self.removed |= set(WORD.findall(path.read_text()))
            path.unlink()
        else:
            path.rename(machine.root / f"renamed{next(self.numbers)}.md")

    def review(self):
        current = list(Fact.objects.filter(status__in=RECALLED).select_related("topic").order_by("id"))
        action = self.random.choice(["decide", "decide", "edit", "add", "retire", "forget", "verify"])
        if action == "decide" or not current:
            self.decide()
            return
        fact = self.random.choice(current)
        words = set(WORD.findall(fact.text))
        if action == "add":
            write(self.reviewer, self.sentence(), topic=fact.topic.title, section=fact.section)
        elif action == "verify":
            facts.edit(self.reviewer, fact.id, version=None, verified=True)
        elif action == "edit":
            self.removed |= words
            facts.edit(self.reviewer, fact.id, version=None, text=self.sentence())
        elif action == "retire":
            self.removed |= words
            facts.edit(self.reviewer, fact.id, version=None, status=Status.SUPERSEDED)
        elif WORD.search(fact.text) and "\n" not in fact.text:
            facts.forget(self.reviewer, fact.id)
            self.forgotten.add(fact.text)
            self.removed |= words

    def decide(self):
        """Whichever side of a hunk the reviewer turns down is removed on purpose."""

        def accept(hunk):
            accepted = self.random.random() < 0.5
            old, new = (set(WORD.findall(str(sides))) for sides in (hunk.old, hunk.after))
            self.removed |= old - new if accepted else new - old
            return accepted

        decide_all(self.reviewer, accept=accept)
        for fact in Fact.objects.filter(status=Status.HELD, held_by="").order_by("id"):
            self.removed |= words_in(list(Fact.objects.filter(pk__in=fact.replaces).values("text")))
            facts.edit(self.reviewer, fact.id, version=None, status=Status.ACTIVE)

    def sync(self, machine, monkeypatch, *, disturbed):
        """A disturbed sync is killed at one of its steps, or has the user edit a file at that step."""
        steps_left = self.random.randrange(16) if disturbed else -1
        is_killed = self.random.random() < 0.7

        def step():
            nonlocal steps_left
            steps_left -= 1
            if steps_left == -1 and is_killed:
                raise Killed
            if steps_left == -1:
                self.edit_a_file(machine)

        def wrapped(method):
            def disturbing(*arguments, **options):
                step()
                result = method(*arguments, **options)
                step()
                return result

            return disturbing

        with monkeypatch.context() as patch, suppress(Killed):
            for kind, name in STEPS_OF_A_SYNC:
                patch.setattr(kind, name, wrapped(getattr(kind, name)))
            return machine.sync()


def words_in(*things):
    return set(WORD.findall(str(things)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_two_folders_and_the_dashboard_converge_and_lose_nothing(seed, alice, machine, monkeypatch):
    # The texts differ by one made-up word, which the local models cannot be asked to judge.
    monkeypatch.setattr(checking, "flag", lambda *arguments, **options: None)
    monkeypatch.setattr(
        "memoryhub.memory.forgetting.tombstones.restatements",
        lambda _, __, texts, *more, **rest: [None] * len(texts),
    )
    world = World(seed, alice, [machine(name, project="shared") for name in ("one", "two")])
    for _ in range(STEPS):
        each = world.random.choice(world.machines)
        roll = world.random.random()
        if roll < 0.45:
            world.edit_a_file(each)
        elif roll < 0.62:
            world.review()
        else:
            on_disk, removed = words_in(each.files()), set(world.removed)
            world.sync(each, monkeypatch, disturbed=roll < 0.82)
            on_server = words_in(
                list(FactVersion.objects.values("text", "section")),
                list(Hunk.objects.values("after")),
                list(Note.objects.values("layout")),
            )
            taken_off = on_disk - words_in(each.files()) - (world.removed - removed)
            assert taken_off <= on_server | words_in(world.forgotten), (
                "A sync took words that only the disk had."
            )

    for _ in range(6):
        said = [each.sync() for each in world.machines]
        if not any(said) and not open_proposals():
            break
        world.decide()
    assert said == ["", ""]
    third = machine("three", project="shared")
    third.sync()
    one, two = (each.files() for each in world.machines)
    assert one == two == third.files()

    held = Fact.objects.filter(status=Status.HELD).values("text", "section")
    assert world.written - world.removed <= words_in(one, list(held), headings())
    assert not any(text in content for text in world.forgotten for content in one.values())
    # Each recalled fact stands in a file, under its own headings.
    in_files = [
        (block.section, " ".join(block.text.split()))
        for content in one.values()
        for block in parse(content)
        if block.kind == Kind.FACT
    ]
    for fact in Fact.objects.filter(status__in=RECALLED):
        assert any(
            section == fact.section and " ".join(fact.text.split()) in text for section, text in in_files
        )
    assert list(problems(fresh(alice.owner))) == []


def headings():
    """A heading goes with the last fact below it, or with its file. The server keeps it."""
    return list(Note.objects.values("layout"))
