from datetime import datetime, timedelta
from typing import Any, Literal

from ninja import Query, Router
from pydantic import Field, StrictInt

from memoryhub.api.common import Body, Paging
from memoryhub.api.middleware import Request
from memoryhub.approvals import deciding, requests, resolving
from memoryhub.approvals.matching.rules import RESERVED, Call
from memoryhub.approvals.models import Approval
from memoryhub.client import types
from memoryhub.core.errors import Invalid
from memoryhub.core.paging import Page
from memoryhub.owners.scope import Can, Scope

router = Router()


class NewApproval(Body):
    action: str
    arguments: dict[str, Any]
    session: str = Field(min_length=1)
    call_id: str = Field(min_length=1)
    expires_in: int | None = Field(None, ge=1, le=30 * 86_400, description="Seconds to wait for a person.")


class ApprovalDecision(Body):
    decision: Literal["allow", "deny"]
    arguments: dict[str, Any] | None = None
    message: str | None = None
    remember: Literal["tool", "arguments"] | None = None
    keep: list[str] | None = Field(None, description="Remember only these of the arguments.")
    scope: Literal["session", "agent", "owner"] | None = None
    expires_at: datetime | None = None
    max_uses: StrictInt | None = None


class DecidedApproval(types.Approval):
    remembered_rule_id: str | None


def shown(scope: Scope, approval: Approval) -> dict[str, Any]:
    edited = approval.edited_arguments is not None
    return vars(approval) | {
        "rule_id": approval.rule_id if approval.decided_by == Approval.By.RULE else None,
        "decided_by": approval.decided_by or None,
        "edited": edited,
        # An agent has its own copy, and stored ones could state something forgotten since.
        "arguments": approval.final_arguments if edited or scope.can(Can.READ) else None,
    }


@router.post("/approvals", response=types.Approval)
def request_approval(request: Request, body: NewApproval) -> object:
    """The rules answer at once, or it is pending until a person does. The agent is the token's name."""
    if body.action in RESERVED:
        raise Invalid(f"The action {body.action} is reserved for memoryhub itself.")
    call = Call(body.action, body.arguments, body.session, request.token.name)
    life = timedelta(seconds=body.expires_in) if body.expires_in else None
    return shown(request.scope, requests.request(request.scope, call, call_id=body.call_id, life=life))


@router.get("/approvals", response=types.Page[types.Approval])
def list_approvals(
    request: Request,
    paging: Query[Paging],
    decision: Literal["allow", "deny", "pending"] | None = None,
    session: str | None = None,
) -> object:
    """Oldest first. An agent sees only its own."""
    scope = request.scope
    rows = requests.visible(scope)
    resolving.expire(rows)
    if decision:
        rows = rows.filter(decision=decision)
    if session is not None:
        rows = rows.filter(session=session)
    page = scope.page(rows, **dict(paging))
    return Page([shown(scope, approval) for approval in page.items], page.next)


@router.get("/approvals/{approval_id}", response=types.Approval)
def read_approval(request: Request, approval_id: str) -> object:
    return shown(request.scope, requests.get(request.scope, approval_id))


@router.post("/approvals/{approval_id}/decision", response=DecidedApproval)
def decide_approval(request: Request, approval_id: str, body: ApprovalDecision) -> object:
    """`keep`, `scope`, `expires_at` and `max_uses` shape the rule that `remember` makes."""
    remember = None
    if body.remember:
        remember = deciding.Remember(
            body.remember, body.keep, body.scope or "owner", body.expires_at, body.max_uses
        )
    approval, rule = deciding.decide(
        request.scope,
        approval_id,
        decision=body.decision,
        arguments=body.arguments,
        message=body.message or "",
        remember=remember,
    )
    return shown(request.scope, approval) | {"remembered_rule_id": rule and rule.id}
