"""Events as the activity page words them."""

from contextlib import suppress
from dataclasses import dataclass

from memoryhub.core import ids
from memoryhub.owners.models import Event

# A label may name the event's details in braces. A kind that is not here is shown by its own name.
LABELS = {
    "agent.deleted": "Deleted the agent {agent}",
    "agent.saved": "Saved the agent {agent}",
    "defaults.changed": "Changed the installation's defaults",
    "end_user.link": "Made a link for the end user {name}",
    "end_user.opened": "Opened the page of what is remembered about them",
    "erasure.fact": "Finished erasing a fact",
    "erasure.owner": "Finished erasing an owner",
    "erasure.session": "Finished erasing a session",
    "erasure.suspect": "Finished erasing a suspected text",
    "export": "Exported as {format}",
    "fact.forget.denied": "A rule refused to let a fact be forgotten",
    "fact.write.denied": "A rule refused to let a fact be stored",
    "instructions.changed": "Changed the instructions for extraction",
    "member.invitations_withdrawn": "Withdrew the open invitations",
    "member.invited": "Made an invitation for the role {role}",
    "member.removed": "Removed the member {name}",
    "member.set": "Gave {name} the role {role}",
    "pair.both_true": "Marked two facts as both true",
    "pair.reopened": "Asked again about two facts",
    "person.created": "Created the account {name}",
    "person.demoted": "Removed {name} as an admin of the installation",
    "person.disabled": "Disabled {name}",
    "person.enabled": "Enabled {name}",
    "person.joined": "Joined as {name}",
    "person.linked": "Linked single sign-on for {name}",
    "person.password": "Changed the password of {name}",
    "person.password_link": "Made a link that sets the password of {name}",
    "person.promoted": "Made {name} an admin of the installation",
    "policy.changed": "Changed the policy",
    "proposal.rejected": "Rejected a proposal",
    "proposal.reopened": "Opened a proposal again",
    "restore": "Restored this owner from an export",
    "run.cancelled": "Cancelled a run",
    "run.mode": "Switched a session to {mode} mode",
    "share.ended": "Stopped sharing this memory with {reader}",
    "share.started": "Shared this memory with {reader}",
    "sign_in": "Signed in",
    "sign_in.failed": "Failed to sign in",
    "source.relinked": "Changed the message that a fact cites",
    "staff.removed": "Took {name} off the staff",
    "staff.set": "Made {name} a {role} of every owner",
    "suspect.kept": "Kept a text that an erasure suspected",
    "token.created": "Made the {role} token “{name}”",
    "token.revoked": "Revoked the {role} token “{name}”",
    "write.refused": "Refused a write of forgotten text",
}
DECISIONS = {"allow": "Allowed a request", "deny": "Denied a request"}


@dataclass
class EventRow:
    event: Event
    label: str
    # The event's details, without ids and without those that the label gives.
    details: dict[str, object]


def event_row(event: Event) -> EventRow:
    if event.kind == "approval.decided":
        return EventRow(event, DECISIONS[event.detail["decision"]], {})
    label, template = event.kind.replace(".", " ").replace("_", " ").capitalize(), ""
    with suppress(KeyError):
        label, template = LABELS[event.kind].format_map(event.detail), LABELS[event.kind]
    details = {
        name: _in_words(value)
        for name, value in event.detail.items()
        if f"{{{name}}}" not in template and not ids.PATTERN.search(str(value))
    }
    return EventRow(event, label, details)


def _in_words(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value
