"""What an import would do with each fact, worked out without writing anything."""

from collections import Counter
from dataclasses import dataclass, field

from memoryhub.exchange import reimporting
from memoryhub.exchange.items import Skipped
from memoryhub.exchange.scanning import Scan
from memoryhub.memory import digests
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.memory.models import Cause, ChangeKind, FactVersion
from memoryhub.memory.write import Draft, NewFact, NewTopic, Outcome
from memoryhub.memory.write.policy import Policy
from memoryhub.normalize import fold_case
from memoryhub.owners.scope import Scope

# Every fact is counted, but a page can list only so many.
SHOWN_FACTS = 1000
SHOWN_TOPICS = 200
FACTS_AT_ONCE = 500


@dataclass
class FactPreview:
    text: str
    section: list[str]
    outcome: str


@dataclass
class TopicPreview:
    title: str
    facts: int = 0
    shown: list[FactPreview] = field(default_factory=list)


@dataclass
class OwnerPreview:
    key: str
    topics: int
    messages: int
    # How many facts would have each outcome.
    outcomes: dict[str, int]
    shown: list[TopicPreview] = field(default_factory=list)

    @property
    def facts(self) -> int:
        return sum(self.outcomes.values())


@dataclass
class Preview:
    formats: list[str]
    owners: list[OwnerPreview]
    skipped: list[Skipped] = field(default_factory=list)
    # How many rows of a restore, such as rules, hold for the whole installation.
    shared: int = 0

    @property
    def new_facts(self) -> int:
        return sum(owner.outcomes.get(Outcome.STORED, 0) for owner in self.owners)


def preview(scan: Scan, scopes: dict[str, Scope]) -> Preview:
    room = Counter(facts=SHOWN_FACTS, topics=SHOWN_TOPICS)
    forecasts = {key: _Forecast(scopes[key], room) for key in scan.owners}
    waiting = 0
    for key, item in scan.items():
        if isinstance(item, NewTopic):
            forecasts[key].topic_titled(item.title)
        elif isinstance(item, NewFact):
            forecasts[key].waiting.append(item)
            waiting += 1
        if waiting >= FACTS_AT_ONCE:
            waiting = 0
            for forecast in forecasts.values():
                forecast.judge_waiting()
    owners = []
    for key, forecast in forecasts.items():
        forecast.judge_waiting()
        contents = scan.owners[key]
        shown = list(forecast.topics.values())
        owners.append(
            OwnerPreview(key, len(contents.titles), contents.messages, dict(forecast.outcomes), shown)
        )
    return Preview(scan.formats, owners, [item for _, item in scan.skipped])


class _Forecast:
    """One owner's part of a preview. `room` is how much more all owners together may list."""

    def __init__(self, scope: Scope, room: Counter[str]) -> None:
        self.scope = scope
        self.room = room
        self.waiting: list[NewFact] = []
        self.outcomes: Counter[str] = Counter()
        self.topics: dict[str, TopicPreview] = {}
        # These are hashes of the title key and the digests of each fact that the owner would have.
        self.known: set[int] = set()

    def topic_titled(self, title: str) -> TopicPreview | None:
        key = fold_case(title)
        if key not in self.topics and self.room["topics"] > 0:
            self.room["topics"] -= 1
            self.topics[key] = TopicPreview(title)
        return self.topics.get(key)

    def judge_waiting(self) -> None:
        new_facts, self.waiting = self.waiting, []
        if not new_facts:
            return
        reimporting.match_plain_facts(self.scope, new_facts)
        for new, outcome in zip(new_facts, self._outcomes_of(new_facts), strict=True):
            self.outcomes[outcome.value] += 1
            if topic := self.topic_titled(str(new.topic)):
                topic.facts += 1
                if self.room["facts"] > 0:
                    self.room["facts"] -= 1
                    topic.shown.append(FactPreview(new.text, new.section, outcome.value))

    def _outcomes_of(self, new_facts: list[NewFact]) -> list[Outcome]:
        secret = self.scope.owner.secret
        own_digests = [digests.digest(secret, new.text) for new in new_facts]
        stored = self.scope.rows(FactVersion).filter(digest__in=own_digests).exclude(fact__cause=Cause.UNDONE)
        self.known |= set(
            map(hash, stored.values_list("topic__key", "digest", "section_digest", "metadata_digest"))
        )
        tombstones = Sieve.of(self.scope).tombstones
        by_text = tombstones.judge([new.text for new in new_facts])
        by_section = tombstones.judge_sections([new.section for new in new_facts])
        stripped = reimporting.stripped_facts(self.scope, new_facts)
        policy = Policy(Draft(self.scope, ChangeKind.IMPORT))
        outcomes = []
        for index, new in enumerate(new_facts):
            title_key = digests.title_key(secret, str(new.topic))
            place = digests.section_digest(secret, new.section), digests.metadata_digest(secret, new.metadata)
            key = hash((title_key, own_digests[index], *place))
            verdict = by_text[index] or by_section[index]
            ruling = policy.on_write(new.topic, new.text, new.section)
            if ruling.denied_by or (verdict and verdict.kind == "refused"):
                outcomes.append(Outcome.REFUSED)
            elif verdict or ruling.secret:
                outcomes.append(Outcome.HELD)
            elif key in self.known or stripped[index]:
                outcomes.append(Outcome.DUPLICATE)
            elif ruling.asks:
                outcomes.append(Outcome.HELD)
            else:
                outcomes.append(Outcome.STORED)
            self.known.add(key)
        return outcomes
