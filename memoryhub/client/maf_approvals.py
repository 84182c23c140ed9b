"""memoryhub's rules and inbox as function middleware for Microsoft Agent Framework."""

from collections.abc import Awaitable, Callable

from agent_framework import FunctionInvocationContext, FunctionMiddleware, MiddlewareFailure

from .approvals import WAIT_SECONDS, denial, with_defaults
from .clients import AsyncClient
from .maf import MemoryTool, owner_of
from .transport import MemoryHubError


class ApprovalMiddleware(FunctionMiddleware):
    """Runs a tool only once a rule or a person allows it. List it last, so that nothing alters a call after it."""

    def __init__(
        self,
        client: AsyncClient | None = None,
        *,
        owner_state_key: str = "owner_id",
        timeout: float = WAIT_SECONDS,
    ) -> None:
        self.client = client or AsyncClient()
        self.owner_state_key = owner_state_key
        self.timeout = timeout

    async def process(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]
    ) -> None:
        if isinstance(context.function, MemoryTool):
            return await call_next()  # The server puts these to the rules itself.
        try:
            client = self.client.for_owner(owner_of(context.session, self.owner_state_key))
            assert context.session
            # The request gets a new call id: models reuse theirs, and one approval must not run a tool twice.
            approval = await client.wait_for_approval(
                context.function.name,
                with_defaults(dict(context.arguments), context.function.parameters()),
                session=context.session.session_id,
                timeout=self.timeout,
            )
        except (MemoryHubError, RuntimeError) as error:
            # Any other exception would reach only the model, as a failure that names no cause.
            raise MiddlewareFailure(str(error)) from error
        if not approval.allowed:
            context.result = denial(approval)
            return None
        if approval.edited and approval.arguments is not None:
            context.arguments = approval.arguments
        return await call_next()
