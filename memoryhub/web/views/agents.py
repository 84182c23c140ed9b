from collections.abc import Callable, Iterable

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.core.errors import Invalid, NotFound
from memoryhub.harness import agent_editing, agents, registry, sources
from memoryhub.harness.models import Agent, Mode
from memoryhub.web.access import Request, installation_admin
from memoryhub.web.replies import cleaned, done
from memoryhub.web.rules.forms import version_from, whole_number


def _choices(label: str, names: Callable[[], Iterable[str]]) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label,
        required=False,
        choices=lambda: [(name, name) for name in names()],
        error_messages={"invalid_choice": "%(value)s no longer exists. Untick it, and save again."},
    )


class AgentForm(forms.Form):
    description = forms.CharField(required=False, max_length=500)
    instructions = forms.CharField(required=False)
    model = forms.CharField(required=False, max_length=200)
    providers = _choices("Providers", registry.installed)
    sources = _choices("Tools from", sources.configured)
    sub_agents = _choices("Sub-agents", lambda: [agent.name for agent in agents.every()])
    finish_todos = forms.BooleanField(required=False)
    max_steps = whole_number("Steps a run", 1, 100_000)
    max_tokens = whole_number("Tokens a run", 1, 2_000_000_000)
    context_tokens = whole_number("Context", 4_000, 100_000_000)


class DeletionForm(forms.Form):
    live_runs = forms.IntegerField(required=False)


def _modes(request: Request) -> list[Mode]:
    columns = [request.POST.getlist(f"mode_{name}") for name in ("name", "instructions", "tools")]
    if len(set(map(len, columns))) > 1:
        raise Invalid("Each mode needs a name, instructions and a choice of tools.")
    return [
        {"name": name, "instructions": instructions.strip(), "restricted": tools != "all"}
        for name, instructions, tools in zip(*columns, strict=True)
        if name.strip() or instructions.strip()
    ]


@require_safe
@installation_admin
def listing(request: Request) -> HttpResponse:
    return render(request, "agents/list.html", {"agents": agents.every(), "sources": sources.configured()})


def _delete(request: Request, name: str) -> HttpResponse:
    confirmed = agent_editing.Dependants(
        live_runs=cleaned(DeletionForm(request.POST))["live_runs"] or 0,
        parents=tuple(request.POST.getlist("parents")),
    )
    affected = agent_editing.delete(
        request.user, name, version=version_from(request.POST), confirmed=confirmed
    )
    if name == agents.BUILT_IN:
        return done(request, "Reset to the built-in agent.", to=reverse("agents"))
    message = f"Deleted {name}."
    if count := affected.live_runs:
        message += f" {count} run{pluralize(count, ' was,s were')} cancelled."
    if affected.parents:
        message += f" It is no longer a sub-agent of {', '.join(affected.parents)}."
    return done(request, message, to=reverse("agents"))


def _save(request: Request, name: str) -> HttpResponse:
    fields = cleaned(AgentForm(request.POST)) | {"modes": _modes(request)}
    if not name:
        agent = agent_editing.create(request.user, request.POST.get("name", ""), **fields)
        return done(request, f"Created {agent.name}.", to=reverse("agents"))
    agent_editing.edit(request.user, name, version=version_from(request.POST), **fields)
    return done(request, "Saved. Runs use it from their next start or pause.", to=reverse("agents"))


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def edit(request: Request, name: str = "") -> HttpResponse:
    every = {agent.name: agent for agent in agents.every()}
    if name and name not in every:
        raise NotFound("No such agent. It may have been deleted.")
    if request.method == "POST":
        return _delete(request, name) if name and "delete" in request.POST else _save(request, name)
    agent = every.get(name) or Agent(providers=list(registry.installed()))
    context = {
        "agent": agent,
        "stored": not agent._state.adding,
        "dependants": agent_editing.dependants(name) if name else None,
        "providers": registry.installed().values(),
        "sources": sources.configured(),
        "others": every,
    }
    return render(request, "agents/agent.html", context)
