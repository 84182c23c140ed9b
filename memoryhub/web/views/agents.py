from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.core.errors import Invalid, NotFound
from memoryhub.harness import agents, registry, sources
from memoryhub.harness.models import Agent
from memoryhub.web.access import Request, installation_admin
from memoryhub.web.replies import cleaned, done


class AgentForm(forms.Form):
    description = forms.CharField(required=False, max_length=500)
    instructions = forms.CharField(required=False)
    model = forms.CharField(required=False, max_length=200)
    providers = forms.MultipleChoiceField(
        required=False, choices=lambda: [(n, n) for n in registry.installed()]
    )
    sources = forms.MultipleChoiceField(
        required=False, choices=lambda: [(n, n) for n in sources.configured()]
    )
    sub_agents = forms.MultipleChoiceField(
        required=False, choices=lambda: [(a.name, a.name) for a in agents.every()]
    )
    finish_todos = forms.BooleanField(required=False)
    max_steps = forms.IntegerField(min_value=1, max_value=100_000, label="Steps")
    max_tokens = forms.IntegerField(min_value=1, max_value=2_000_000_000, label="Tokens")
    context_tokens = forms.IntegerField(min_value=4_000, max_value=100_000_000, label="Context")


def _modes(request: Request) -> list[dict[str, Any]]:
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


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def edit(request: Request, name: str = "") -> HttpResponse:
    every = {agent.name: agent for agent in agents.every()}
    if name and name not in every:
        raise NotFound("No such agent.")
    agent = every.get(name) or Agent(providers=list(registry.installed()))
    if "delete" in request.POST:
        agents.delete(request.user, agent)
        return done(request, "Reset." if name == agents.BUILT_IN else "Deleted.", to=reverse("agents"))
    if request.method == "POST":
        # Sessions and rules know an agent by its name, so that stays.
        fields = cleaned(AgentForm(request.POST)) | {"name": name or request.POST.get("name", "")}
        agents.save(request.user, agent, modes=_modes(request), **fields)
        return done(request, "Saved. Runs use it from their next start or pause.", to=reverse("agents"))
    context = {
        "agent": agent,
        "stored": not agent._state.adding,
        "providers": registry.installed().values(),
        "sources": sources.configured(),
        "others": every,
    }
    return render(request, "agents/agent.html", context)
