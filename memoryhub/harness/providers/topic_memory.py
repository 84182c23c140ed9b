from dataclasses import replace

from memoryhub.harness.contract import Offer, Provider, Turn
from memoryhub.memory import contexts, transcripts
from memoryhub.memory.models import Message
from memoryhub.owners.scope import owner_transaction
from memoryhub.tools import memory

INSTRUCTIONS = (
    "You have a long-term memory about the user. What it recalls is in the <memory> block; search_memory finds "
    "more. Use write_memory for lasting facts, with replaces when one has changed. Use update_memory to correct "
    "a wrong one, and forget_memory when asked to."
)
QUERY_LENGTH = 4000
# Each of these tools touches a single fact and can be undone, so planning does not keep an agent from them.
ONE_FACT = ("write_memory", "update_memory", "forget_memory")
TOOLS = [replace(tool, unrestricted=tool.name in ONE_FACT) for tool in memory.TOOLS.values()]


class TopicMemory(Provider):
    source_id, label = "topic_memory", "Topic memory"

    def before_run(self, turn: Turn) -> Offer:
        return Offer(instructions=INSTRUCTIONS, tools=TOOLS)

    def for_input(self, turn: Turn) -> Offer:
        run = turn.run
        asked = run.input
        if run.current and run.current != [run.number]:
            asked = "\n".join([asked, *run.joined.order_by("id").values_list("input", flat=True)])
        recalled = contexts.build(turn.scope, asked[-QUERY_LENGTH:], session=turn.session)
        return Offer(messages=[recalled.text], fact_ids=recalled.fact_ids, sifted=True)

    def after_run(self, turn: Turn) -> None:
        """Extract from what the user said. A sub-agent's input is not the user's."""
        state = turn.state(self.source_id)
        done = state.get("extracted_to", 0)
        inputs = [turn.run, *turn.run.joined.all()]
        numbers = [run.number for run in inputs if run.number and run.number > done and not run.origin_id]
        if numbers:
            state["extracted_to"] = max(numbers)
            said = Message.objects.filter(session_id=turn.hosted.session_id, number__in=numbers)
            with owner_transaction(turn.run.owner_id):
                transcripts.extract_later(turn.scope, turn.hosted.session_id, said)
