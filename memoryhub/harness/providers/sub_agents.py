"""Each task is a session of its own, whose runs are like any other."""

from typing import TypedDict

from django.db.models import OuterRef, QuerySet, Subquery
from django_stubs_ext import WithAnnotations
from pydantic import Field

from memoryhub.core.errors import Conflict, Invalid, NotFound, Throttled
from memoryhub.core.ids import new_id
from memoryhub.harness import agents, runs
from memoryhub.harness.contract import Offer, Provider, Turn, Wait
from memoryhub.harness.models import LIVE, Agent, HostedSession, Run
from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.normalize import collapse_spaces
from memoryhub.owners.scope import owner_transaction
from memoryhub.tools.base import Arguments, tool

MAX_DEPTH = 2
# These count all the sub-agents under one of the user's sessions, and under one of the user's runs.
MAX_AT_ONCE = 20
MAX_PER_RUN = 100
MAX_LISTED = 50
INSTRUCTIONS = (
    "The background_agents tools hand tasks to other agents, which work in parallel and see only the input that "
    "you give them. Start several, wait for them, and read their results before you answer. The agents are:"
)
TIMED_OUT = "None of these tasks has ended within a day. Wait again, or cancel them."
INTERRUPTED = "No task has ended yet, but the user has sent a message. Read it, then wait again if need be."
STATUSES: dict[str, str] = {Run.Status.DONE: "completed", **dict.fromkeys(LIVE, "running")}


class Starting(Arguments):
    agent_name: str
    input: str = Field(description="The whole task, with all that the agent needs to know.")
    description: str = Field(max_length=2000, description="A few words, for the list of tasks.")


class OneTask(Arguments):
    task_id: int


class Continuing(OneTask):
    text: str


class SomeTasks(Arguments):
    task_ids: list[int] = Field(min_length=1)


class LatestRun(TypedDict):
    run_id: str
    status: str


Task = WithAnnotations[HostedSession, LatestRun]


def tasks_of(hosted: HostedSession) -> QuerySet[Task]:
    """Return the session's tasks, each with the id and status of its latest run."""
    latest = Run.objects.filter(hosted=OuterRef("pk"), into=None).order_by("-id")
    found = HostedSession.objects.filter(parent=hosted).defer("states").order_by("number")
    return found.annotate(
        run_id=Subquery(latest.values("id")[:1]), status=Subquery(latest.values("status")[:1])
    )


def _tasks(turn: Turn) -> dict[int, Task]:
    return {task.number: task for task in tasks_of(turn.hosted).filter(cleared=False)}


def _task(tasks: dict[int, Task], number: int) -> Task:
    if number not in tasks:
        raise NotFound(f"There is no task {number}. The tasks are: {', '.join(map(str, tasks)) or 'none'}.")
    return tasks[number]


def _ended(turn: Turn, number: int) -> Task:
    task = _task(_tasks(turn), number)
    if task.status in LIVE:
        raise Conflict(f"Task {number} is still running. Wait for it, or cancel it.")
    return task


def _shown(task: Task) -> dict[str, object]:
    status = STATUSES.get(task.status, task.status)
    return {
        "task_id": task.number,
        "agent_name": task.agent,
        "description": task.description,
        "status": status,
    }


def _add_run(turn: Turn, task: HostedSession, text: str) -> None:
    origin = turn.run.top_id
    under_way = Run.objects.filter(hosted__root=turn.hosted.top, closed=False, status__in=LIVE)
    if under_way.count() >= MAX_AT_ONCE:
        raise Throttled(f"The limit is {MAX_AT_ONCE} sub-agents at once. Wait for one to finish.")
    if Run.objects.filter(origin_id=origin).count() >= MAX_PER_RUN:
        raise Throttled(f"The limit is {MAX_PER_RUN} sub-agent runs for one request. Do the rest yourself.")
    runs.add(turn.scope, task, text, origin_id=origin)


@tool(Starting, unrestricted=True)
def background_agents_start_task(turn: Turn, arguments: Starting) -> dict[str, int]:
    """Start a task with another agent. This returns at once."""
    hosted = turn.hosted
    names = turn.definition.sub_agents
    if len(hosted.above) >= MAX_DEPTH:
        raise Invalid(f"The limit is {MAX_DEPTH} levels of sub-agents. Do this yourself.")
    if arguments.agent_name.strip().lower() not in names:
        raise Invalid(f"No such agent. You can start: {', '.join(names)}.")
    with owner_transaction(hosted.owner_id):
        task = runs.host(
            turn.scope,
            f"task-{new_id()}",
            agents.named(arguments.agent_name),
            parent=hosted,
            root=hosted.top,
            above=[*hosted.above, hosted.agent],
            number=hosted.tasks.count() + 1,
            description=arguments.description,
        )
        _add_run(turn, task, arguments.input)
    return {"task_id": task.number}


@tool(SomeTasks, read_only=True)
def background_agents_wait_for_first_completion(turn: Turn, arguments: SomeTasks) -> dict[str, object]:
    """Wait until one of these tasks has ended."""
    tasks = _tasks(turn)
    wanted = [_task(tasks, number) for number in arguments.task_ids]
    ended = [task for task in wanted if task.status not in LIVE]
    first: dict[str, object]
    if ended:
        first = _shown(ended[0])
    elif runs.joining(turn.hosted).exists():
        first = {"note": INTERRUPTED}
    elif runs.idle_too_long().filter(pk=turn.run.pk).exists():
        first = {"note": TIMED_OUT}
    else:
        raise Wait
    return first | {"still_running": [task.number for task in wanted if task.status in LIVE]}


@tool(OneTask, read_only=True)
def background_agents_get_task_results(turn: Turn, arguments: OneTask) -> dict[str, object]:
    """Read a task's status, and its answer once it has one."""
    task = _task(_tasks(turn), arguments.task_id)
    run = turn.scope.get(Run, task.run_id)
    answer = _shown(task)
    if run.output:
        answer["result"] = run.output
    if run.error:
        answer["error"] = run.error
    return answer


@tool(read_only=True)
def background_agents_get_all_tasks(turn: Turn, arguments: Arguments) -> list[dict[str, object]]:
    """List this session's tasks."""
    return list(map(_shown, _tasks(turn).values()))


@tool(Continuing, unrestricted=True)
def background_agents_continue_task(turn: Turn, arguments: Continuing) -> dict[str, object]:
    """Send more to a task that has ended. Its agent remembers the task so far."""
    with owner_transaction(turn.hosted.owner_id):
        _add_run(turn, _ended(turn, arguments.task_id), arguments.text)
    return {"task_id": arguments.task_id, "status": "running"}


@tool(OneTask, unrestricted=True)
def background_agents_clear_completed_task(turn: Turn, arguments: OneTask) -> dict[str, object]:
    """Take a task that has ended off the list."""
    with owner_transaction(turn.hosted.owner_id):
        HostedSession.objects.filter(pk=_ended(turn, arguments.task_id).pk).update(cleared=True)
    return {"task_id": arguments.task_id, "status": "cleared"}


@tool(OneTask, unrestricted=True)
def background_agents_cancel_task(turn: Turn, arguments: OneTask) -> dict[str, object]:
    """Stop a task, and the tasks that it has started."""
    with owner_transaction(turn.hosted.owner_id):
        runs.cancel_all(runs.family(_task(_tasks(turn), arguments.task_id)))
        return _shown(_task(_tasks(turn), arguments.task_id))


TOOLS = [
    background_agents_start_task,
    background_agents_wait_for_first_completion,
    background_agents_get_task_results,
    background_agents_get_all_tasks,
    background_agents_continue_task,
    background_agents_clear_completed_task,
    background_agents_cancel_task,
]


class SubAgents(Provider):
    source_id, label = "sub_agents", "Sub-agents"

    def before_run(self, turn: Turn) -> Offer:
        names = turn.definition.sub_agents
        if not names:
            return Offer()
        described = dict(Agent.objects.filter(name__in=names).values_list("name", "description"))
        roster = [f"- {name}: {described.get(name, '')}".removesuffix(": ") for name in names]
        tasks = list(map(_shown, _tasks(turn).values())) if turn.hosted.tasks.exists() else []
        listed = Sieve.of(turn.scope).value(tasks[-MAX_LISTED:]) if tasks else []
        lines = [
            collapse_spaces(f"- {task['task_id']} [{task['status']}] {task['description']}")
            for task in listed
        ]
        if len(tasks) > MAX_LISTED:
            lines.append(f"({len(tasks) - MAX_LISTED} earlier ones left out)")
        return Offer(
            instructions="\n".join([INSTRUCTIONS, *roster]),
            messages=["\n".join(["Your background tasks:", *lines])] if lines else [],
            tools=TOOLS,
            sifted=True,
        )
