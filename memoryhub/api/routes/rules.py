from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import Field, StrictBool, StrictInt

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.approvals import rules
from memoryhub.approvals.matching.rules import Call
from memoryhub.approvals.models import Rule
from memoryhub.client import types
from memoryhub.core.paging import Page, paged
from memoryhub.harness.dry_run import dry_run

router = Router()

Effect = Literal["allow", "ask", "deny"]
# A field that is given as null is stored as these.
UNSET: dict[str, Any] = {"conditions": [], "session": "", "agent": ""}


class NewCondition(Body, types.Condition):
    pass


class Limits(Body):
    conditions: list[NewCondition] | None = None
    # Not empty, since a caller's unset variable must not widen a rule to every session.
    session: str | None = Field(None, min_length=1)
    agent: str | None = Field(None, min_length=1)
    expires_at: datetime | None = None
    max_uses: StrictInt | None = None

    def terms(self) -> dict[str, Any]:
        given = self.model_dump(exclude_unset=True)
        return {name: UNSET.get(name) if value is None else value for name, value in given.items()}


class NewRule(Limits):
    action: str
    effect: Effect


class RulePatch(Limits):
    version: int
    action: str = ""
    effect: Effect = "ask"
    enabled: StrictBool | None = None


class Trial(Body):
    action: str
    arguments: dict[str, Any] = {}
    session: str = ""
    agent: str = ""


def answer(rule: Rule) -> types.Rule:
    shown = vars(rule) | {"session": rule.session or None, "agent": rule.agent or None}
    return types.Rule.model_validate(
        shown | {"status": rule.effective_status, "installation_wide": rule.owner_id is None}
    )


@router.get("/rules", response=types.Page[types.Rule])
def list_rules(request: Request, paging: Query[Paging], revoked: bool = False) -> object:
    """The owner's rules and the installation's; or, with `revoked`, those that were."""
    rows = rules.applying_to(request.scope)
    page = paged(rows.filter(status="revoked") if revoked else rows.exclude(status="revoked"), **dict(paging))
    request.scope.checked(rule for rule in page.items if rule.owner_id)
    return Page([answer(rule) for rule in page.items], page.next)


@router.post("/rules", response=types.Rule)
def create_rule(request: Request, body: NewRule) -> object:
    """It also decides the waiting requests that it matches."""
    return answer(rules.create(request.scope, **body.terms()))


@router.post("/rules/test", response=types.Verdict, exclude_unset=True)
def test_rules(request: Request, body: Trial) -> object:
    """What would become of a call, by the path that a real one takes. Nothing is stored and no use is spent."""
    tried = dry_run(request.scope, Call(**dict(body)))
    verdict = tried.verdict
    shown = {"effect": verdict.effect, "rule_id": verdict.rule_id, "doubt": verdict.uncertain}
    if tried.problem:
        shown["problem"] = tried.problem
    return shown


@router.get("/rules/{rule_id}", response=types.Rule)
def read_rule(request: Request, rule_id: str) -> object:
    return answer(rules.get(request.scope, rule_id))


@router.patch("/rules/{rule_id}", response=types.Rule)
def edit_rule(request: Request, rule_id: str, body: RulePatch) -> object:
    """Only the fields that are given change; null lifts a limit."""
    return answer(rules.edit(request.scope, rule_id, **body.terms()))


@router.delete("/rules/{rule_id}", response=types.Rule)
def revoke_rule(request: Request, rule_id: str) -> object:
    return answer(rules.revoke(request.scope, rule_id))
