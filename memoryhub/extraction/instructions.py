"""What admins add to extraction's instructions. Only the model's obedience enforces it."""

from memoryhub.memory.forgetting.sieve import Sieve
from memoryhub.owners import defaults
from memoryhub.owners.models import Defaults
from memoryhub.owners.scope import Scope

LEAD_IN = "The operator adds the following. Where it forbids noting something, it overrides the above."


def with_additions(scope: Scope, built_in: str) -> str:
    """The installation's additions come first, and then the owner's."""
    added = [
        text for text in (Defaults.current().instructions, defaults.own_instructions(scope).text) if text
    ]
    if not added:
        return built_in
    # An instruction may spell out what was forgotten, which no model may read.
    sifted = Sieve.of(scope).lines("\n".join(added), None)
    return f"{built_in}\n\n{LEAD_IN}\n{sifted}"
