"""An owner's members, and the installation's people."""

from django.contrib.auth.models import User
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from memoryhub.core.errors import Conflict, Invalid, NotFound
from memoryhub.core.paging import paged
from memoryhub.core.text import counted
from memoryhub.core.transactions import writing
from memoryhub.owners import people, revoking, staff
from memoryhub.owners.models import Invitation, Member
from memoryhub.owners.scope import Can, Scope
from memoryhub.web.access import ROWS, Request, installation_admin, owned
from memoryhub.web.replies import address, done
from memoryhub.web.tags import spaced

ACCOUNT_MESSAGES = {
    "promote": "{} is now an admin of the whole installation.",
    "demote": "{} is no longer an admin of the whole installation.",
    "enable": "{} can sign in again.",
    "disable": "{} is disabled and signed out.",
}


def _person(name: str) -> User:
    user = User.objects.filter(username__iexact=name.strip()).first()
    if user is None:
        raise NotFound("Nobody has this username. Make an invitation link instead.")
    return user


def _revoked_sentences(revoked: revoking.Revoked) -> list[str]:
    sentences = []
    if revoked.links:
        sentences.append(f"Withdrew {counted(revoked.links, 'link')} that they made.")
    if revoked.tokens:
        sentences.append(f"Revoked {counted(revoked.tokens, 'token')} that they made.")
    if revoked.kept_tokens:
        sentences.append(f"Kept {counted(revoked.kept_tokens, 'token')}, now in your name.")
    return sentences


@owned(get=Can.ADMINISTER, post=Can.ADMINISTER)
def members(request: Request, scope: Scope) -> HttpResponse:
    form, link = request.POST, ""
    if form.get("do") == "invite":
        link = address(request) + reverse("join", args=[people.invite(scope, role=form.get("role", ""))])
    elif form.get("do") == "withdraw":
        people.withdraw_invitations(scope)
        return done(request, "The open invitations are withdrawn.")
    elif form.get("do") == "remove" or "version" in form:
        return _change_member(request, scope)
    elif request.method == "POST":
        return _add_member(request, scope)
    rows = scope.rows(Member).select_related("user")
    context = {
        "link": link,
        "roles": people.ROLES,
        "page": scope.page(rows, cursor=request.GET.get("cursor"), limit=ROWS),
        "invited": scope.rows(Invitation).filter(expires_at__gt=timezone.now()).count(),
    }
    return render(request, "admin/members.html", context)


def _add_member(request: Request, scope: Scope) -> HttpResponse:
    user, role = _person(request.POST.get("username", "")), request.POST.get("role", "")
    if member := scope.rows(Member).filter(user=user).first():
        raise Conflict(
            f"{user.username} is a member already, as {spaced(member.role)}. Change the role in the list."
        )
    people.set_member(scope, user=user, role=role)
    return done(request, f"{user.username} is now a member, as {spaced(role)}.")


def _change_member(request: Request, scope: Scope) -> HttpResponse:
    form = request.POST
    user = _person(form.get("username", ""))
    role = None if form.get("do") == "remove" else people.valid_role(form.get("role", ""))
    if user == request.user and not user.is_superuser:
        raise Conflict("Another admin has to change your own role.")
    lost = revoking.lost_with_role(user, scope.owner, role)
    if "confirmed" not in form and lost.tokens.exists():
        context = {"person": user, "role": role, "version": form.get("version"), "lost": lost}
        return render(request, "admin/confirm_member.html", context)
    revoked = revoking.change_member(
        scope, user, role=role, was=form.get("version"), keep=form.getlist("keep")
    )
    sentences = [
        f"{user.username} is now {spaced(role)}." if role else f"{user.username} is no longer a member."
    ]
    if user.is_superuser:
        sentences.append("As an admin of the whole installation, they keep every right.")
    elif staff_role := staff.role_of(user):
        sentences.append(f"As staff, they stay a {staff_role} of every owner.")
    message = " ".join(sentences + _revoked_sentences(revoked))
    return done(request, message, to=reverse("members", args=[scope.owner.id]))


@require_http_methods(["GET", "HEAD", "POST"])
@installation_admin
def listing(request: Request) -> HttpResponse:
    action, _, name = request.POST.get("do", "").partition(" ")
    context: dict[str, object] = {}
    if action == "create":
        return _create(request)
    if action == "staff":
        return _change_staff(request, _person(name))
    if action == "password":
        user = _person(name)
        secret = people.make_password_link(user, admin=request.user)
        context = {"link": address(request) + reverse("reset_password", args=[secret]), "link_for": user}
    elif request.method == "POST":
        return _change_account(request, action, _person(name))
    memberships = Prefetch("memberships", Member.objects.select_related("owner")[:5], "shown")
    rows = User.objects.select_related("staff").prefetch_related(memberships)
    context["page"] = paged(rows, order="username", cursor=request.GET.get("cursor"), limit=ROWS)
    return render(request, "admin/people.html", context)


def _create(request: Request) -> HttpResponse:
    form = request.POST
    user = User(username=form.get("username", "").strip(), is_superuser="admin" in form)
    people.with_password(user, form.get("password", ""))
    actor, role = people.actor_of(request.user), form.get("staff", "")
    with writing():
        people.save_person(user, actor=actor, event="person.created")
        staff.set_role(user, role, actor=actor)
    if user.is_superuser:
        return done(request, f"Created {user.username}, as an admin of the whole installation.")
    if role:
        return done(request, f"Created {user.username}, as a {role} of every owner.")
    return done(request, f"Created {user.username}. Make them a member of an owner, in its Settings.")


def _change_staff(request: Request, user: User) -> HttpResponse:
    role = request.POST.get("staff", "")
    staff.set_role(user, role, actor=people.actor_of(request.user), was=request.POST.get("version"))
    if role:
        return done(request, f"{user.username} is now a {role} of every owner, present and future.")
    return done(request, f"{user.username} is not on the staff, and keeps any roles for single owners.")


def _change_account(request: Request, change: str, user: User) -> HttpResponse:
    if user == request.user:
        raise Conflict("Another admin has to change your own account.")
    actor = people.actor_of(request.user)
    revoked = revoking.change_account(user, change, actor=actor, keep=request.POST.getlist("keep"))
    sentences = [ACCOUNT_MESSAGES[change].format(user.username), *_revoked_sentences(revoked)]
    return done(request, " ".join(sentences), to=reverse("people"))


@require_safe
@installation_admin
def confirm_account_change(request: Request) -> HttpResponse:
    change = request.GET.get("change", "")
    if change not in ("promote", "demote", "disable"):
        raise Invalid("There is no such action.")
    user = _person(request.GET.get("name", ""))
    context = {"person": user, "change": change, "lost": revoking.lost_with_account_change(user, change)}
    return render(request, "admin/confirm_account.html", context)
