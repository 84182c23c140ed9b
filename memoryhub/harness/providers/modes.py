from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from memoryhub.approvals.matching.rules import PLAN
from memoryhub.core.errors import Forbidden, Invalid
from memoryhub.harness import modes
from memoryhub.harness.contract import Offer, Provider, Turn
from memoryhub.harness.text import cut
from memoryhub.memory.models import Message
from memoryhub.owners.scope import Can
from memoryhub.tools.base import Arguments, Consent, tool

PLAN_LENGTH = 100_000
RESTRICTED = "Tools that change anything outside this session are withheld in this mode."
TO_LEAVE = (
    "To go on to such work, write your plan out in full and call mode_set in the same message. A person reads "
    "that message, and approves it or says what to change. If you need answers first, call ask_user."
)


class Switch(Arguments):
    mode: str
    # The plan is filled in for the person who decides.
    plan: SkipJsonSchema[str] = ""


class Question(Arguments):
    question: str = Field(min_length=1, max_length=2000)
    options: list[str] = Field([], max_length=20, description="Likely answers. The user may give another.")


class Questions(Arguments):
    questions: list[Question] = Field(min_length=1, max_length=10)
    # The person fills the answers in, in the questions' order.
    answers: SkipJsonSchema[list[str]] = []


def _leaves_restriction(turn: Turn, arguments: Switch) -> bool:
    return not modes.named(turn.definition, arguments.mode)["restricted"] and turn.restricted


def _consent_to_switch(turn: Turn, arguments: Switch) -> Consent:
    if not _leaves_restriction(turn, arguments):
        return Consent()
    replies = Message.objects.filter(session_id=turn.hosted.session_id, role=Message.Role.ASSISTANT)
    texts = replies.exclude(text="").order_by("-number").values_list("text", flat=True)
    plan = arguments.plan or texts.first() or ""
    shown = {"mode": modes.named(turn.definition, arguments.mode)["name"], "plan": cut(plan, PLAN_LENGTH)}
    return Consent(asks=True, action=PLAN, arguments=shown)


def _consent_to_ask(turn: Turn, arguments: Questions) -> Consent:
    if arguments.answers:
        raise Invalid("Bad arguments for ask_user. The answers are the user's to give.")
    return Consent(needs_person=True)


@tool(read_only=True)
def mode_get(turn: Turn, arguments: Arguments) -> dict[str, str]:
    """Tell which mode this session is in."""
    return {"mode": turn.hosted.top.mode}


@tool(Switch, unrestricted=True, consent=_consent_to_switch)
def mode_set(turn: Turn, arguments: Switch) -> dict[str, str]:
    """Switch this session's mode. Leaving a planning mode sends your last message to a person, as the plan."""
    # An approved plan is carried out in its approver's name.
    if _leaves_restriction(turn, arguments) and not turn.scope.can(Can.REVIEW):
        raise Forbidden("The mode was switched meanwhile, and leaving it needs approval.")
    modes.switch(turn.hosted, modes.named(turn.definition, arguments.mode), model_knows=True)
    return {"mode": turn.hosted.mode}


@tool(Questions, unrestricted=True, consent=_consent_to_ask)
def ask_user(turn: Turn, arguments: Questions) -> dict[str, list[str]]:
    """Ask the user questions, which they get as a form, and wait for the answers."""
    return {"answers": arguments.answers}


TOOLS = [mode_get, mode_set, ask_user]


class Modes(Provider):
    source_id, label = modes.SOURCE, "Modes"

    def before_run(self, turn: Turn) -> Offer:
        top = turn.hosted.top
        own = modes.of(turn.definition)
        lines = [f"You are in {top.mode} mode."] if top.mode else []
        lines += [mode["instructions"] for mode in own if mode["name"] == top.mode]
        if turn.restricted:
            lines.append(RESTRICTED)
        if turn.hosted.root_id:
            return Offer(instructions=" ".join(lines), tools=[mode_get])
        if turn.restricted:
            lines.append(TO_LEAVE)
        lines.append(f"The modes are {', '.join(mode['name'] for mode in own)}.")
        return Offer(instructions=" ".join(lines), tools=TOOLS)
