"""The routes, and the OpenAPI schema that describes them."""

from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

from csp.decorators import csp_update
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI, Swagger
from ninja.errors import ValidationError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from ninja.security import HttpBearer
from pydantic_core import to_json

from memoryhub.api import parameters
from memoryhub.api.middleware import problem
from memoryhub.client.types import Problem
from memoryhub.core.errors import Invalid

ROUTES = (
    "owners",
    "facts",
    "sources",
    "topics",
    "notes",
    "changes",
    "recall",
    "traces",
    "messages",
    "sessions",
    "inbox",
    "end_users",
    "jobs",
    "proposals",
    "erasure",
    "tools",
    "rules",
    "approvals",
    "runs",
    "files",
)
ERRORS = {
    401: "No valid token",
    403: "The wrong role, or an owner outside the token's",
    404: "An unknown id, or another owner's",
    409: "A stale version, or already decided",
    413: "Past a size limit",
    422: "Bad or missing input",
    429: "Past the token's requests a minute",
    503: "The database or a model is not available",
}
SWAGGER_POLICY = {"style-src": ["'unsafe-inline'"], "img-src": ["data:"]}
OWNER = {
    "in": "query",
    "name": "owner",
    "description": "Whose memory. A token that is bound to one owner may leave it out.",
    "schema": {"type": "string"},
}
IDEMPOTENCY_KEY = {
    "in": "header",
    "name": "Idempotency-Key",
    "description": "A retry with the same key repeats nothing, and gets the first answer.",
    "schema": {"type": "string"},
}


class Token(HttpBearer):
    """Only describes the token. `ApiMiddleware` has checked it."""

    def authenticate(self, request: Any, token: str = "") -> Any:
        return request.token

    __call__ = authenticate


class PreparsedBodies(Parser):
    def parse_body(self, request: Any) -> Any:
        return getattr(request, "json", None)

    def parse_querydict(self, data: Any, list_fields: list[str], request: Any) -> dict[str, Any]:
        """An empty parameter is one that was left out."""
        return {
            name: value
            for name, value in super().parse_querydict(data, list_fields, request).items()
            if value != ""
        }


class Renderer(JSONRenderer):
    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        # Keeps microseconds, so that a change's own time can be given as `as_of`.
        return to_json(data)


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def get_openapi_schema(self, *args: Any, **options: Any) -> Any:
        """Add what `ApiMiddleware` does for every call."""
        schema = super().get_openapi_schema(*args, **options)
        schema["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, operations in schema["paths"].items():
            for method, operation in operations.items():
                operation["responses"] |= {
                    code: {"description": why, "content": content} for code, why in ERRORS.items()
                }
                if not path.endswith("/owners"):
                    operation["parameters"] += [OWNER] if method == "get" else [OWNER, IDEMPOTENCY_KEY]
                if operation["operationId"] in parameters.FILTERED:
                    operation["parameters"].append(parameters.METADATA)
        return schema


api = Api(
    title="memoryhub",
    version=version("django-memoryhub"),
    description="Code review for agent memory.",
    urls_namespace="api",
    auth=Token(),
    parser=PreparsedBodies(),
    renderer=Renderer(),
    docs=Swagger(settings={"validatorUrl": None}),
    # Swagger UI sets inline styles and has its icons as data URLs.
    docs_decorator=lambda view: login_not_required(csp_update(SWAGGER_POLICY)(view)),
)


@cache
def _query_names() -> dict[str, list[str]]:
    """The query parameters of each call, as the schema documents them."""
    return {
        operation["operationId"]: [each["name"] for each in operation["parameters"] if each["in"] == "query"]
        for operations in api.get_openapi_schema()["paths"].values()
        for operation in operations.values()
    }


api.add_decorator(parameters.refusing_unknown(lambda call: _query_names()[call]))
for name in ROUTES:
    api.add_router("", import_module(f"memoryhub.api.routes.{name}").router, tags=[name])


@api.exception_handler(ValidationError)
def bad_input(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def place(item: dict[str, Any]) -> str:
        # The first two steps are where it came from and our own parameter's name.
        steps = item["loc"][2:] if item["loc"][0] == "body" else item["loc"][-1:]
        return ".".join(str(step)[:100] for step in steps) or "body"

    return problem(Invalid("; ".join(f"{place(item)}: {item['msg']}" for item in error.errors[:10])))
