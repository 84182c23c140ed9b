"""Settings come from MEMORYHUB_* variables; docs/settings.md describes them."""

import hashlib
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
import platformdirs

from memoryhub.core import environment as env
from memoryhub.core import limits

django_stubs_ext.monkeypatch()


def stored_secret(path: Path) -> str:
    if not path.exists():
        # Linked into place whole, so that processes starting together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()


PACKAGE = Path(__file__).resolve().parent
# The wheel carries templates and static files inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DATA_DIR = Path(env.text("DATA_DIR") or platformdirs.user_data_dir("memoryhub")).expanduser().resolve()
try:
    DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    SECRET_KEY = env.secret("SECRET_KEY", least=32) or stored_secret(DATA_DIR / "secret_key")
    if not env.text("DATABASE_URL"):
        (DATA_DIR / "memoryhub.sqlite3").touch(mode=0o600)
except OSError as error:
    raise env.bad("DATA_DIR", f"cannot be used: {error}") from None
DEBUG = False

PUBLIC_URL = env.url("PUBLIC_URL", "http", "https").rstrip("/")
REDIS_URL = env.url("REDIS_URL", "redis", "rediss")
if not re.fullmatch(r"/?\d*", urlsplit(REDIS_URL).path):
    raise env.bad("REDIS_URL", "must end with the number of a database, or with none")
WORKER_SLOTS = env.number("WORKER_SLOTS", 16, least=2, most=1000)
REQUESTS_PER_MINUTE = env.number("REQUESTS_PER_MINUTE", 120_000, least=1)
INDEX_MEGABYTES = env.number("INDEX_MEGABYTES", 512, least=1)
REWRITE_AT_ONCE_MEGABYTES = env.number("REWRITE_AT_ONCE_MEGABYTES", 30)
REWRITE_HOUR = env.number("REWRITE_HOUR", 3, most=23)
KEEP_APPROVALS_DAYS = env.number("KEEP_APPROVALS_DAYS", 30, most=36_500)
KEEP_JOBS_DAYS = env.number("KEEP_JOBS_DAYS", 30, most=36_500)
KEEP_RECALLS_DAYS = env.number("KEEP_RECALLS_DAYS", 30, most=36_500)
KEEP_TRANSCRIPTS_DAYS = env.number("KEEP_TRANSCRIPTS_DAYS", 0, most=36_500)
APPROVAL_HOURS = env.number("APPROVAL_HOURS", 24, least=1, most=876_000)
WEBHOOK_URL = env.url("WEBHOOK_URL", "http", "https")
WEBHOOK_SECRET = env.secret("WEBHOOK_SECRET", least=24, required_by="WEBHOOK_URL")
METRICS_TOKEN = env.secret("METRICS_TOKEN", least=24)
TRUSTED_PROXIES = env.names("TRUSTED_PROXIES", "127.0.0.1 ::1")
OIDC_ISSUER = env.url("OIDC_ISSUER", "http", "https").rstrip("/")
OIDC_CLIENT_ID = env.text("OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("OIDC_CLIENT_SECRET")
OIDC_NAME = env.text("OIDC_NAME", "single sign-on")
SIMILARITY_MODEL = env.text("SIMILARITY_MODEL")
ENTAILMENT_MODEL = env.text("ENTAILMENT_MODEL")
LLM = env.text("LLM")
LLM_BASE_URL = env.url("LLM_BASE_URL", "http", "https")
LLM_API_KEY = env.text("LLM_API_KEY")
LLM_TIMEOUT = env.number("LLM_TIMEOUT", 600, least=1)
LLM_PROVIDER = env.text("LLM_PROVIDER")
if LLM_PROVIDER and not LLM_BASE_URL:
    raise env.bad(
        "LLM_PROVIDER", "needs MEMORYHUB_LLM_BASE_URL. Without one, write MEMORYHUB_LLM as PROVIDER:NAME"
    )
LLM_SETTINGS = env.json_object("LLM_SETTINGS")
LLM_CONTEXT_TOKENS = env.number("LLM_CONTEXT_TOKENS", 0)
TOOLS = env.text("TOOLS")
PROVIDERS = env.names("PROVIDERS")

if database_url := env.url("DATABASE_URL", "postgresql", "postgres", needs_host=False):
    DATABASES = {"default": {**environ.Env.db_url_config(database_url), "CONN_HEALTH_CHECKS": True}}
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 10)
    if not DATABASES["default"]["NAME"]:
        raise env.bad("DATABASE_URL", "must end with the name of a database")
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA_DIR / "memoryhub.sqlite3",
            "OPTIONS": {
                "timeout": 60,
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
            },
        }
    }
DATABASES["default"]["CONN_MAX_AGE"] = None
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "ninja",
    "template_partials",
    "memoryhub",
    "memoryhub.owners",
    "memoryhub.jobs",
    "memoryhub.webhook",
    "memoryhub.memory",
    "memoryhub.approvals",
    "memoryhub.exchange",
    "memoryhub.notes",
    "memoryhub.consolidation",
    "memoryhub.extraction",
    "memoryhub.outdating",
    "memoryhub.tools",
    "memoryhub.harness",
    "memoryhub.erasure",
    "memoryhub.web",
]
MIDDLEWARE = [
    "memoryhub.core.middleware.observed",
    # This one answers API calls. Those below it are for pages, so one that is for both goes above it.
    "memoryhub.api.middleware.ApiMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "memoryhub.web.submissions.SubmitOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "memoryhub.web.middleware.SignInRequired",
    # After the sign-in check, since it reads the body, which can be a large upload.
    "django.middleware.csrf.CsrfViewMiddleware",
    "memoryhub.web.middleware.PageMiddleware",
]
ROOT_URLCONF = "memoryhub.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "libraries": {"approvals": "memoryhub.web.rules.tags"},
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "template_partials.templatetags.partials",
                "memoryhub.web.tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "memoryhub.web.layout.page_context",
                "memoryhub.web.accounts.single_sign_on",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
TIME_ZONE = "UTC"
USE_I18N = False

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.names("ALLOWED_HOSTS")]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_REDIRECT_EXEMPT = ["^health$", "^metrics$"]
# Cookies ignore the port, so Django's default names would collide with other apps on localhost.
SESSION_COOKIE_NAME = "memoryhub_session"
CSRF_COOKIE_NAME = "memoryhub_csrf"
CSRF_FAILURE_VIEW = "memoryhub.web.errors.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        **{f"{kind}-src": ["'self'"] for kind in ("script", "style", "img", "connect")},
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword")
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "memoryhub.web.accounts.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_SESSION_REMEMBER = True
# Sign-in throttling counts here, so that every web process sees the same failures.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "memoryhub_cache",
        # At the default of 300, a spray of other names would push out the count for the one under attack.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
# Identities are filed under their issuer, so that another issuer's subject of the same name is a stranger.
OIDC_PROVIDER = hashlib.sha256(OIDC_ISSUER.encode()).hexdigest()[:32]
OIDC_APP = {
    "provider_id": OIDC_PROVIDER,
    "name": OIDC_NAME,
    "client_id": OIDC_CLIENT_ID,
    "secret": OIDC_CLIENT_SECRET,
    "settings": {"server_url": OIDC_ISSUER, "oauth_pkce_enabled": True},
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [OIDC_APP] if OIDC_ISSUER else []}}
SOCIALACCOUNT_ADAPTER = "memoryhub.web.oidc.Adapter"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "memoryhub.core.logs.JsonFormatter"}},
    # Django repeats every 5xx. Ours has the route, so its line is worth having only for the traceback.
    "filters": {
        "crashes": {"()": "django.utils.log.CallbackFilter", "callback": lambda record: record.exc_info}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "memoryhub": {
            "level": env.choice("LOG_LEVEL", "warning", ("debug", "info", "warning", "error")).upper()
        },
        "django": {"handlers": [], "level": "ERROR"},
        "django.request": {"filters": ["crashes"]},
    },
}
