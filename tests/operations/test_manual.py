"""docs/settings.md says what the code does."""

import re
from pathlib import Path

from django.conf import settings
from django.core.management import get_commands, load_command_class

from memoryhub.api import shares
from memoryhub.approvals import rules, verdicts
from memoryhub.approvals.matching import ops, patterns
from memoryhub.core import environment, limits
from memoryhub.erasure import requests as erasure_requests
from memoryhub.exchange import files
from memoryhub.harness import agent_editing, runs
from memoryhub.harness.files import paths, store
from memoryhub.harness.providers import modes, sub_agents, todos
from memoryhub.management.checks import CLIENT_VARIABLES
from memoryhub.memory import contexts

PAGE = (Path(__file__).parents[2] / "docs/settings.md").read_text()


def test_every_variable_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `(MEMORYHUB_\w+)` \|(.*?)\|", PAGE, re.M))
    assert listed.keys() == environment.known | CLIENT_VARIABLES
    for name, default in listed.items():
        if isinstance(value := getattr(settings, name.removeprefix("MEMORYHUB_"), None), int):
            assert default.strip() == f"`{value}`", name


def test_every_command_is_listed_with_its_options():
    for name in (name for name, app in get_commands().items() if app == "memoryhub"):
        usage = load_command_class("memoryhub", name).create_parser("memoryhub", name).format_usage()
        listed = "".join(re.findall(rf"^\| `{name}\b.*?`", PAGE, re.M))
        own = set(re.findall(r"--[a-z-]+", usage)) - set(
            load_command_class("memoryhub", name).suppressed_base_arguments
        )
        assert listed and set(re.findall(r"--[a-z-]+", listed)) == own, name


def test_the_limits_are_those_of_the_code():
    listed = {
        what: int(n.replace(",", "")) for what, n in re.findall(r"^\| (.+) \| ([\d,]+) \|$", PAGE, re.M)
    }
    assert listed == {
        "Characters in a fact": limits.FACT,
        "Characters in a topic's title": limits.TITLE,
        "Characters in a heading of a fact's section": limits.HEADING,
        "Headings in a fact's section": limits.SECTION_DEPTH,
        "Characters in a topic's summary": limits.SUMMARY,
        "Characters in a reason or a comment": limits.REASON,
        "Characters in an owner key, a session key or an `Idempotency-Key`": limits.KEY,
        "Keys of metadata": limits.METADATA_KEYS,
        "Characters in a key of metadata": limits.METADATA_KEY,
        "Characters in a value of metadata": limits.METADATA_VALUE,
        "Characters in a query": limits.QUERY,
        "Different words in a search of messages": limits.SEARCH_WORDS,
        "Characters in a page's search or filter": limits.FILTER,
        "Characters in a message": limits.MESSAGE,
        "Characters in a context's budget": contexts.MAX_BUDGET,
        "Characters in a note's file": limits.NOTE,
        "Facts in a note": limits.NOTE_FACTS,
        "Notes in a project": limits.PROJECT_NOTES,
        "Facts in a topic": limits.TOPIC_FACTS,
        "Facts or messages in one call": limits.BATCH,
        "Words added to an erasure": erasure_requests.MAX_WORDS,
        "Items in a page": limits.PAGE,
        "Messages in a conversation that is sent whole": limits.CONVERSATION,
        "Values in a request's JSON": limits.JSON_VALUES,
        "Calls for one owner at once, in a process; more wait their turn": shares.CALLS_AT_ONCE,
        "Levels of JSON": limits.JSON_DEPTH,
        "Bytes in a query string": limits.QUERY_STRING_BYTES,
        "MiB in a request": limits.REQUEST_BYTES / 2**20,
        "MiB in an upload to import": limits.UPLOAD_BYTES / 2**20,
        "GiB in a zip, unpacked": files.MAX_UNPACKED / 2**30,
        "Files in an import": files.MAX_FILES,
        "Characters in a line of an import": files.MAX_LINE,
        "Rules in force for an owner": rules.MAX_RULES,
        "Conditions in a rule": rules.MAX_CONDITIONS,
        "Patterns, folders or bounds in a condition": ops.MAX_VALUES,
        "Characters in a condition's pattern": patterns.MAX_PATTERN_LENGTH,
        "Characters in an approval's or a tool call's arguments": verdicts.ARGUMENTS_LIMIT,
        "Characters in an agent's instructions": agent_editing.INSTRUCTIONS_LIMIT,
        "Characters in a plan": modes.PLAN_LENGTH,
        "Characters in an agent's file": store.MAX_LENGTH,
        "Characters in a file's path": paths.MAX_LENGTH,
        "Todos in a session": todos.MAX_TODOS,
        "Runs that wait in a session": runs.MAX_QUEUED,
        "Levels of sub-agents": sub_agents.MAX_DEPTH,
        "Sub-agents at once": sub_agents.MAX_AT_ONCE,
        "Sub-agents in one run": sub_agents.MAX_PER_RUN,
    }
