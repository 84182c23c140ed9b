from typing import Annotated, NotRequired, TypedDict

from pydantic import Field, StringConstraints

from memoryhub.core.errors import TooLarge
from memoryhub.harness.contract import Offer, Provider, Turn
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.normalize import collapse_spaces
from memoryhub.tools.base import Arguments, tool

SOURCE = "todos"
INSTRUCTIONS = (
    "For work of several steps, keep a list with the todos tools, and complete each item as you finish it."
)
MAX_TODOS = 1000
SHOWN_OPEN = 100
SHOWN_DONE = 10
MAX_REMINDERS = 10
REMINDER = "Some todos are still open. Finish them, or remove those that no longer apply."

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class NewTodo(Arguments):
    title: Line
    description: str | None = Field(None, max_length=10_000)


class Adding(Arguments):
    todos: list[NewTodo] = Field(min_length=1)


class Completion(Arguments):
    id: int
    reason: Line = Field(description="How it was done, or why it needs no doing.")


class Completing(Arguments):
    items: list[Completion] = Field(min_length=1)


class Removing(Arguments):
    ids: list[int] = Field(min_length=1)


class Todo(TypedDict):
    id: int
    title: str
    description: str | None
    is_complete: bool
    reason: NotRequired[str]


def _items(turn: Turn) -> list[Todo]:
    items: list[Todo] = turn.state(SOURCE).get("items", [])
    return items


def _open(turn: Turn) -> list[Todo]:
    return [item for item in _items(turn) if not item["is_complete"]]


@tool(Adding, unrestricted=True)
def todos_add(turn: Turn, arguments: Adding) -> list[Todo]:
    """Add items to this session's todo list."""
    state = turn.state(SOURCE)
    if len(_items(turn)) + len(arguments.todos) > MAX_TODOS:
        raise TooLarge(f"A list holds at most {MAX_TODOS:,} todos. Remove some first.")
    added = [
        Todo(id=number, title=new.title, description=new.description, is_complete=False)
        for number, new in enumerate(arguments.todos, state.get("last", 0) + 1)
    ]
    state.update(items=_items(turn) + added, last=added[-1]["id"])
    return added


@tool(Completing, unrestricted=True)
def todos_complete(turn: Turn, arguments: Completing) -> dict[str, int]:
    """Mark todos as complete, each with a reason."""
    reasons = {item.id: item.reason for item in arguments.items}
    finished = [item for item in _open(turn) if item["id"] in reasons]
    for item in finished:
        item["is_complete"] = True
        item["reason"] = reasons[item["id"]]
    return {"completed": len(finished)}


@tool(Removing, unrestricted=True)
def todos_remove(turn: Turn, arguments: Removing) -> dict[str, int]:
    """Remove todos from the list."""
    before = _items(turn)
    unwanted = set(arguments.ids)
    turn.state(SOURCE)["items"] = [item for item in before if item["id"] not in unwanted]
    return {"removed": len(before) - len(_items(turn))}


@tool(read_only=True)
def todos_get_remaining(turn: Turn, arguments: Arguments) -> list[Todo]:
    """List the open todos."""
    return _open(turn)


@tool(read_only=True)
def todos_get_all(turn: Turn, arguments: Arguments) -> list[Todo]:
    """List every todo, with the reasons of those that are complete."""
    return _items(turn)


TOOLS = [todos_add, todos_complete, todos_remove, todos_get_remaining, todos_get_all]


def _line(item: Todo) -> str:
    detail = item.get("reason") or item["description"]
    line = f"- {item['id']} [{'done' if item['is_complete'] else 'open'}] {item['title']}"
    return collapse_spaces(f"{line} | {detail}" if detail else line)


class Todos(Provider):
    source_id, label = SOURCE, "Todos"

    def before_run(self, turn: Turn) -> Offer:
        items = _items(turn)
        shown = [item for item in items if item["is_complete"]][-SHOWN_DONE:] + _open(turn)[:SHOWN_OPEN]
        # The sieve judges each field by itself, so that a line's other words cannot hide a forgotten claim.
        lines = list(map(_line, Sieve.of(turn.scope).value(shown))) if shown else []
        if len(items) > len(shown):
            lines.append(f"({len(items) - len(shown)} more left out; todos_get_all lists them)")
        return Offer(
            instructions=INSTRUCTIONS,
            messages=["\n".join(["Your todos:", *lines])] if lines else [],
            tools=TOOLS,
            sifted=True,
        )

    def carry_on(self, turn: Turn) -> str:
        # Open todos are what planning is meant to leave.
        if not turn.definition.finish_todos or turn.restricted or not _open(turn):
            return ""
        state = turn.state(SOURCE)
        reminders = state.get("urged", {}).get(turn.run.id, 0)
        state["urged"] = {turn.run.id: reminders + 1}
        return REMINDER if reminders < MAX_REMINDERS else ""
