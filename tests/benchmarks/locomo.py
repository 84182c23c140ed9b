"""Reads LoCoMo (Maharana et al., 2024; CC BY-NC 4.0), which is not part of this project.

The file is `data/locomo10.json` of github.com/snap-research/locomo, or some of its conversations.
"""

import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path


@dataclass(frozen=True)
class Fact:
    text: str
    speaker: str
    session: str
    observed_at: datetime
    cites: frozenset[str]


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]  # Only the ids that some fact cites.

    def recall(self, facts):
        """The share of the evidence that these facts cite."""
        return len(self.evidence & {cited for fact in facts for cited in fact.cites}) / len(self.evidence)


@dataclass(frozen=True)
class Quote:
    fact: str
    cited: str  # The messages that the fact cites.
    unrelated: str  # Another message, picked at random.


@dataclass(frozen=True)
class Conversation:
    name: str
    facts: list[Fact]  # In the order recorded.
    questions: list[Question]
    messages: dict[str, str]  # By dialogue id.

    def quotes(self):
        rng, found = random.Random(0), []
        for fact in self.facts:
            if cited := sorted(fact.cites & self.messages.keys()):
                other = rng.choice([text for key, text in self.messages.items() if key not in cited])
                found.append(Quote(fact.text, " ".join(self.messages[key] for key in cited), other))
        return found


def load(path):
    return [_conversation(sample) for sample in json.loads(Path(path).read_bytes())]


def _ids(value):
    return frozenset(re.findall(r"D\d+:\d+", str(value)))


def _conversation(sample):
    facts, messages = [], {}
    for key, speakers in sample["observation"].items():
        session = key.removesuffix("_observation")
        stamp = sample["conversation"][f"{session}_date_time"]
        date = datetime.strptime(stamp, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        messages |= {turn["dia_id"]: turn["text"] for turn in sample["conversation"][session]}
        for speaker, observations in speakers.items():
            facts += [Fact(text, speaker, session, date, _ids(cites)) for text, *cites in observations]
    citable = {cited for fact in facts for cited in fact.cites}
    questions = [
        Question(entry["question"], evidence)
        for entry in sample["qa"]
        if entry["category"] <= 4 and (evidence := _ids(entry["evidence"]) & citable)
    ]
    return Conversation(sample["sample_id"], facts, questions, messages)
