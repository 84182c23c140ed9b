"""An owner's settings and members, and the installation's people and models."""

from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from memoryhub import hosted_model, llm
from memoryhub.core.errors import Conflict, Invalid, NotFound, Unavailable
from memoryhub.core.paging import paged
from memoryhub.jobs.queue import live_workers
from memoryhub.meaning.loader import DEFAULT_ENTAILMENT, DEFAULT_SIMILARITY
from memoryhub.owners import people, policy
from memoryhub.owners.models import Invitation, Member
from memoryhub.owners.scope import Can, Scope
from memoryhub.web import forms
from memoryhub.web.access import ROWS, Request, installation_admin, owned
from memoryhub.web.replies import address, cleaned, done


def _person(name: str) -> User:
    user = User.objects.filter(username__iexact=name.strip()).first()
    if user is None:
        raise NotFound("Nobody has this username. Make an invitation link instead.")
    return user


@owned(get=Can.REVIEW, post=Can.REVIEW)
def owner_settings(request: Request, scope: Scope) -> HttpResponse:
    if request.method == "POST":
        policy.change(scope, **cleaned(forms.Policy(request.POST)))
        return done(request, "Policy saved.")
    return render(request, "admin/owner.html")


@owned(get=Can.ADMINISTER, post=Can.ADMINISTER)
def members(request: Request, scope: Scope) -> HttpResponse:
    form = request.POST
    context: dict[str, object] = {"roles": people.ROLES}
    if form.get("do") == "invite":
        context["link"] = address(request) + reverse(
            "join", args=[people.invite(scope, role=form.get("role", ""))]
        )
    elif form.get("do") == "withdraw":
        people.withdraw_invitations(scope)
        return done(request, "The open invitations are withdrawn.")
    elif request.method == "POST":
        role = None if form.get("do") == "remove" else form.get("role", "")
        user = _person(form.get("username", ""))
        if user == request.user and not user.is_superuser:
            raise Conflict("Another admin has to change your own role.")
        people.set_member(scope, user=user, role=role)
        return done(request, "Member removed." if role is None else "Member saved.")
    context["page"] = scope.page(
        scope.rows(Member).select_related("user"), cursor=request.GET.get("cursor"), limit=ROWS
    )
    context["invited"] = scope.rows(Invitation).filter(expires_at__gt=timezone.now()).count()
    return render(request, "admin/members.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def manage_people(request: Request) -> HttpResponse:
    if request.method != "POST":
        rows = User.objects.prefetch_related(
            Prefetch("memberships", Member.objects.select_related("owner")[:5], "shown")
        )
        return render(
            request,
            "admin/people.html",
            {"page": paged(rows, order="username", cursor=request.GET.get("cursor"), limit=ROWS)},
        )
    form, actor = request.POST, people.actor_of(request.user)
    if form.get("do") == "create":
        user = User(username=form.get("username", "").strip(), is_superuser="admin" in form)
        people.save_person(
            people.with_password(user, form.get("password", "")), actor=actor, event="person.created"
        )
        return done(request, "Person created. Make them a member of an owner, in its Settings.")
    switches = {
        "promote": ("is_superuser", True),
        "demote": ("is_superuser", False),
        "enable": ("is_active", True),
        "disable": ("is_active", False),
    }
    action, _, name = form.get("do", "").partition(" ")
    if action not in switches:
        raise Invalid("There is no such action.")
    user = _person(name)
    if user == request.user:
        raise Conflict("Another admin has to change your own account.")
    setattr(user, *switches[action])
    people.save_person(user, actor=actor, event=f"person.{action}d")
    return done(request, "Saved.")


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def models(request: Request) -> HttpResponse:
    if request.method == "POST":
        try:
            llm.check(hosted_model.config())
        except llm.ModelError as error:
            raise Unavailable(str(error)) from None
        return done(request, "The model answered, in the form that memoryhub needs.")
    context = {
        "model": settings.LLM,
        # The host alone: the rest of a URL can hold a key.
        "server": urlsplit(settings.LLM_BASE_URL).hostname,
        "similarity": settings.SIMILARITY_MODEL or DEFAULT_SIMILARITY,
        "entailment": settings.ENTAILMENT_MODEL or DEFAULT_ENTAILMENT,
        "workers": live_workers().count(),
    }
    return render(request, "admin/models.html", context)
