"""A person's own account: joining by an invitation, and setting a password."""

from allauth.account.adapter import get_adapter
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.owners import people
from memoryhub.owners.models import Role
from memoryhub.web.access import Request
from memoryhub.web.replies import done

PASSWORD_CHANGED = "Your password is changed, and your other sessions are signed out."


@login_not_required
@require_http_methods(["GET", "POST"])
def join(request: Request, secret: str) -> HttpResponse:
    invitation = people.invitation(secret)
    username = request.POST.get("username", "")
    context: dict[str, object] = {"invitation": invitation, "username": username}
    if request.user.is_authenticated and people.adds_nothing(invitation, request.user):
        message = "You have that role already, or a higher one. The invitation is still unused."
        return done(request, message, to=reverse("inbox"))
    if request.method == "POST" and request.user.is_authenticated:
        people.accept(secret, user=request.user)
        if invitation.role == Role.END_USER:
            return done(request, "", to=reverse("me", args=[invitation.owner_id]))
        return done(request, f"You have joined, as {invitation.role}.", to=reverse("inbox"))
    if request.method == "POST":
        try:
            user = people.with_password(User(username=username.strip()), request.POST.get("password", ""))
            get_adapter().login(request, people.accept(secret, user=user))
            return done(request, "", to=reverse("inbox"))
        except (Invalid, Conflict) as error:
            context["error"] = error
    return render(request, "account/join.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def change_password(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "account/password_change.html", {"form": form})
    user = form.save(commit=False)
    people.save_person(user, actor=people.actor_of(user), event="person.password")
    update_session_auth_hash(request, user)
    return done(request, PASSWORD_CHANGED, to=reverse("inbox"))


@login_not_required
@require_http_methods(["GET", "POST"])
def reset_password(request: Request, secret: str) -> HttpResponse:
    context: dict[str, object] = {"person": people.password_link(secret).user}
    if request.method == "POST":
        try:
            get_adapter().login(request, people.reset_password(secret, request.POST.get("password", "")))
            return done(request, PASSWORD_CHANGED, to=reverse("inbox"))
        except Invalid as error:
            context["error"] = error
    return render(request, "account/password_reset.html", context)
