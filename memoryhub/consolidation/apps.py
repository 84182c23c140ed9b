from django.apps import AppConfig


class Consolidation(AppConfig):
    name = "memoryhub.consolidation"

    def ready(self) -> None:
        from memoryhub.consolidation import undoing  # noqa: F401 - Importing it connects its signal.
