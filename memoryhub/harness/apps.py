from django.apps import AppConfig
from django.conf import settings


class Harness(AppConfig):
    name = "memoryhub.harness"

    def ready(self) -> None:
        from memoryhub.harness import sifting_ahead  # noqa: F401 - Importing it connects its signal.

        # A mistake in the operator's set-up stops the start, not some later run.
        if settings.TOOLS or settings.PROVIDERS:
            from memoryhub.harness import registry
            from memoryhub.harness.sources import configured, functions

            registry.installed()
            for source in configured().values():
                functions.tools(source)
