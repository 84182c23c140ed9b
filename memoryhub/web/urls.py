from allauth.account import views as account
from allauth.decorators import rate_limit
from allauth.socialaccount.providers.openid_connect.views import callback
from django.conf import settings
from django.contrib.auth.views import PasswordChangeView
from django.urls import include, path, reverse_lazy

from memoryhub.owners.scope import Can
from memoryhub.web import oidc
from memoryhub.web.access import View, for_every_owner, owned
from memoryhub.web.views import (
    activity,
    administration,
    agents,
    approvals,
    connecting,
    erasing,
    exports,
    facts,
    files,
    forgetting,
    imports,
    inbox,
    jobs,
    joining,
    operations,
    owners,
    proposals,
    rules,
    runs,
    samples,
    sessions,
    topics,
)

# These serve one owner, and the whole installation.
RULE_PAGES: list[tuple[str, str, View, dict[str, Can]]] = [
    ("rules/", "rules", rules.listing, {"get": Can.READ}),
    ("rules/new", "new_rule", rules.new, {"get": Can.REVIEW, "post": Can.REVIEW}),
    ("rules/preview", "preview_rule", rules.preview, {"post": Can.REVIEW}),
    ("rules/<rule_id>/", "rule", rules.detail, {"get": Can.READ, "post": Can.REVIEW}),
    ("rules/<rule_id>/switch", "switch_rule", rules.switch, {"post": Can.REVIEW}),
]

# A parameter that names a row is called MODEL_id; tests/web/test_every_route.py fills it in by that name.
of_an_owner = [
    path("", owners.overview, name="owner"),
    path("consolidate", owners.consolidate, name="consolidate"),
    path("recall", owners.try_recall, name="recall"),
    path("titles", topics.titles, name="topic_titles"),
    path("topics/<topic_id>", topics.detail, name="topic"),
    path("topics/<topic_id>/history", topics.topic_history, name="topic_history"),
    path("topics/<topic_id>/compare", topics.compare, name="compare_topic"),
    path("facts/", facts.all_facts, name="facts"),
    path("facts/act", facts.act, name="act_on_facts"),
    path("facts/<fact_id>", facts.detail, name="fact"),
    path("facts/<fact_id>/edit", facts.edit, name="edit_fact"),
    path("facts/<fact_id>/copies", forgetting.copies, name="fact_copies"),
    path("tombstones", forgetting.tombstones, name="tombstones"),
    path("proposals/<proposal_id>", proposals.detail, name="proposal"),
    path("proposals/<proposal_id>/preview", proposals.preview, name="preview_proposal"),
    path("proposals/<proposal_id>/quick", proposals.quick, name="quick_decision"),
    path("proposals/<proposal_id>/reopen", proposals.reopen, name="reopen"),
    path("activity", activity.of_owner, name="owner_activity"),
    path("changes/<change_id>", activity.change, name="change"),
    path("changes/<change_id>/undo", activity.undo, name="undo"),
    path("sessions/", sessions.listing, name="sessions"),
    path("sessions/<session_id>", sessions.detail, name="session"),
    path("messages/<message_id>", sessions.message, name="message"),
    path("erasures/", erasing.begin, name="begin_erasure"),
    path("erasures/<job_id>", erasing.preview, name="erasure_preview"),
    path("erase", erasing.erase_owner, name="erase_owner"),
    path("jobs/<job_id>", jobs.detail, name="job"),
    path("settings/", administration.owner_settings, name="owner_settings"),
    path("settings/members", administration.members, name="members"),
    path("rules/test", owned(get=Can.READ, post=Can.READ)(rules.tester), name="test_rules"),
    path("rules/calls/", owned(get=Can.READ)(approvals.listing), name="approvals"),
    path(
        "rules/calls/<approval_id>",
        owned(get=Can.READ, post=Can.REVIEW)(approvals.detail),
        name="approval",
    ),
    *(path(route, owned(**needs)(view), name=name) for route, name, view, needs in RULE_PAGES),
    path("runs/", runs.listing, name="runs"),
    path("runs/<run_id>", runs.detail, name="run"),
    path("runs/<run_id>/live", runs.live, name="run_updates"),
    path("questions/<approval_id>", runs.answer, name="answer"),
    path("files/", files.listing, name="files"),
    path("files/<file_id>", files.detail, name="file"),
    path("files/<file_id>/download", files.download, name="download_file"),
    path("export", exports.of_owner, name="export"),
]

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("status", inbox.status, name="status"),
    path("accept", proposals.accept_all, name="accept_all"),
    path("accept/<change_id>/undo", activity.undo_batch, name="undo_batch"),
    path("search", owners.search, name="search"),
    path("activity", activity.everywhere, name="activity"),
    path("connect/", connecting.connect, name="connect"),
    path("connect/<token_id>", connecting.token, name="token"),
    path("jobs/", jobs.listing, name="jobs"),
    path("jobs/<job_id>/retry", jobs.retry, name="retry"),
    path("receipts/<job_id>", erasing.receipt, name="receipt"),
    path("people", administration.manage_people, name="people"),
    path("models", administration.models, name="models"),
    path("owners/", owners.owners, name="owners"),
    path("owners/<owner_id>/", include(of_an_owner)),
    *(
        path(route, for_every_owner(view, needs), name=f"installation_{name}")
        for route, name, view, needs in RULE_PAGES
    ),
    path("agents/", agents.listing, name="agents"),
    path("agents/new", agents.edit, name="new_agent"),
    path("agents/<name>/", agents.edit, name="agent"),
    path("import/", imports.start, name="import"),
    path("import/<import_id>/", imports.show, name="import_report"),
    path("import/<import_id>/owner", imports.choose_owner, name="import_owner"),
    path("import/<import_id>/confirm", imports.confirm, name="import_confirm"),
    path("import/<import_id>/discard", imports.discard, name="import_discard"),
    path("import/<import_id>/undo", imports.undo, name="import_undo"),
    path("export", exports.everything, name="export_everything"),
    path("samples/load", samples.load, name="samples_load"),
    path("samples/remove", samples.remove, name="samples_remove"),
    path("health", operations.health, name="health"),
    path("metrics", operations.metrics, name="metrics"),
    path("accounts/oidc/", oidc.begin, name="oidc"),
    path(
        "accounts/oidc/callback",
        callback,
        {"provider_id": settings.OIDC_PROVIDER},
        name="openid_connect_callback",
    ),
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path(
        "accounts/password/",
        rate_limit(action="change_password")(
            PasswordChangeView.as_view(
                template_name="account/password_change.html", success_url=reverse_lazy("inbox")
            )
        ),
        name="account_change_password",
    ),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("accounts/join/<secret>", joining.join, name="join"),
]
