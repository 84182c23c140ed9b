"""What an agent was told before each of its answers, and which sessions a fact has reached."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memoryhub.core.paging import Page
from memoryhub.memory.models import RECALLED, Delivery, Fact, FactVersion, Given, Message, Recall, Session
from memoryhub.memory.traces.turns import Timeline
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, may

# A turn shows its first facts, and links to the others.
FACTS_A_TURN = 3
FACTS_OF_ONE_TURN = 1000
RECALLS_A_PAGE = 300
# The number of the turn that holds the recalls which no stored answer follows.
UNANSWERED = 0


@dataclass
class ToldFact:
    score: float | None
    # The version that the agent was given. It is None for a shared fact that this person may not read.
    told: FactVersion | None
    editable: bool = False

    @property
    def is_reworded(self) -> bool:
        return self.told is not None and self.told.digest != self.told.fact.digest


@dataclass
class Turn:
    """The recalls before one answer. A fact that several of them gave is listed once."""

    number: int
    recalls: list[Recall] = field(default_factory=list)
    facts: list[ToldFact] = field(default_factory=list)
    total: int = 0
    # Whether the page was asked for all the facts of this turn.
    is_open: bool = False

    def given(self) -> list[Given]:
        first: dict[tuple[str, int], Given] = {}
        for recall in self.recalls:
            for fact in recall.given:
                first.setdefault((fact.id, fact.version), fact)
        return list(first.values())

    @property
    def hidden(self) -> int:
        return self.total - len(self.facts)


@dataclass
class Told:
    # The turns by the number of their answer.
    turns: dict[int, Turn]
    # Whether this page of the transcript has more recalls than it shows.
    is_cut: bool

    @property
    def unanswered(self) -> Turn | None:
        return self.turns.get(UNANSWERED)


def told(request: Request, scope: Scope, session: Session, page: Page[Message]) -> Told:
    """The turns of one page of a transcript. `?turn=NUMBER` shows all the facts of that one."""
    timeline = Timeline(scope, session)
    recalls = scope.checked(timeline.recalls_of(page).order_by("-id")[: RECALLS_A_PAGE + 1])
    turns: dict[int, Turn] = {}
    for recall in reversed(recalls[:RECALLS_A_PAGE]):
        number = timeline.answer_among(page.items, recall) or UNANSWERED
        turns.setdefault(number, Turn(number)).recalls.append(recall)

    shown = {}
    for number, turn in turns.items():
        given = turn.given()
        turn.total = len(given)
        turn.is_open = request.GET.get("turn") == str(number)
        shown[number] = given[: FACTS_OF_ONE_TURN if turn.is_open else FACTS_A_TURN]
    versions = _versions(request, [fact for given in shown.values() for fact in given])
    for number, given in shown.items():
        for fact in given:
            version = versions.get((fact.id, fact.version))
            editable = version is not None and _is_editable(scope, version.fact)
            turns[number].facts.append(ToldFact(fact.score, version, editable))
    return Told(turns, is_cut=len(recalls) > RECALLS_A_PAGE)


def _is_editable(scope: Scope, fact: Fact) -> bool:
    """A shared fact is read-only here, since a change to it would reach all its other readers."""
    return fact.status in RECALLED and fact.owner_id == scope.owner.id and scope.can(Can.REVIEW)


def _versions(request: Request, given: Sequence[Given]) -> dict[tuple[str, int], FactVersion]:
    rows = FactVersion.objects.select_related("fact", "owner").defer("fact__vector")
    rows = rows.filter(fact_id__in={fact.id for fact in given}, version__in={fact.version for fact in given})
    return {(row.fact_id, row.version): row for row in rows if may(request, row.owner_id, Can.READ)}


@dataclass
class Reached:
    delivery: Delivery
    # The session is None for the recalls that named none.
    session: Session | None
    # The wording that it got, if the fact reads differently now.
    earlier_text: str


def reached(scope: Scope, fact: Fact, *, cursor: str | None = None) -> Page[Reached]:
    """The sessions that were given this fact, once for each version, the latest first."""
    rows = scope.rows(Delivery).filter(fact_id=fact.id)
    page = scope.page(rows, order="-recall_id", cursor=cursor, limit=ROWS)
    named = scope.rows(Session).filter(key__in={row.session for row in page.items})
    sessions = {session.key: session for session in named}
    versions = fact.versions.filter(version__in={row.version for row in page.items})
    earlier = dict(versions.exclude(digest=fact.digest).values_list("version", "text"))
    items = [Reached(row, sessions.get(row.session), earlier.get(row.version, "")) for row in page.items]
    return Page(items, page.next)
