from allauth.account.adapter import get_adapter
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from memoryhub.core.errors import Conflict, Invalid
from memoryhub.owners import people
from memoryhub.web.access import Request
from memoryhub.web.replies import done


@login_not_required
@require_http_methods(["GET", "POST"])
def join(request: Request, secret: str) -> HttpResponse:
    context: dict[str, object] = {
        "invitation": people.invitation(secret),
        "username": request.POST.get("username", ""),
    }
    if request.method == "POST":
        if request.user.is_authenticated:
            people.accept(secret, user=request.user)
            return done(request, "You have joined.", to=reverse("inbox"))
        try:
            user = people.with_password(
                User(username=request.POST.get("username", "").strip()), request.POST.get("password", "")
            )
            get_adapter().login(request, people.accept(secret, user=user))
            return done(request, "", to=reverse("inbox"))
        except (Invalid, Conflict) as error:
            context["error"] = error
    return render(request, "account/join.html", context)
