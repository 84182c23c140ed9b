"""Finding, creating and editing the topics of one change."""

from collections import defaultdict
from copy import copy

from memoryhub.core.errors import Conflict
from memoryhub.core.sql import select
from memoryhub.memory import digests
from memoryhub.memory.models import Gone, Topic, TopicVersion
from memoryhub.memory.write.change_writer import ChangeWriter
from memoryhub.memory.write.planning import Plan, StalePlan


class TopicResolver:
    def __init__(self, plan: Plan, writer: ChangeWriter) -> None:
        self.plan = plan
        self.writer = writer
        self.scope = plan.scope
        titles = {addition.new.topic for addition in plan.additions if isinstance(addition.new.topic, str)}
        titles |= {edit.move_to for edit in plan.edits.values() if edit.move_to}
        titles |= {topic.title for topic in plan.new_topics}
        self.keys = {title: digests.title_key(writer.owner.secret, title) for title in titles}
        # The live topic for each key that has been looked up.
        self.by_key: dict[str, Topic | None] = dict.fromkeys(self.keys.values())
        for topic in select(
            Topic, "owner_id = %s AND gone = '' AND key IN (%s)", self.scope.owner.id, list(self.by_key)
        ):
            self.by_key[topic.key] = writer.topics.setdefault(topic.id, topic)
        # For imports: by key, the ids of the topics that have ever had that title.
        self.former: defaultdict[str, list[str]] = defaultdict(list)
        if plan.draft.match_history:
            versions = self.scope.rows(TopicVersion).filter(key__in=self.by_key, retitled=True)
            for key, topic_id in versions.exclude(topic__gone=Gone.UNDONE).values_list("key", "topic_id"):
                self.former[key].append(topic_id)

    def _live(self, key: str) -> Topic | None:
        if key not in self.by_key:
            found = self.scope.rows(Topic).filter(gone="", key=key).first()
            self.by_key[key] = found and self.writer.topics.setdefault(found.id, found)
        topic = self.by_key[key]
        if topic is None or topic.gone or topic.key != key:
            return None
        return topic

    def apply_edits(self) -> None:
        draft = self.plan.draft
        for topic_id, version in draft.topic_versions.items():
            if self.writer.topic(topic_id).version != version:
                raise Conflict("The topic has changed since it was read. Read it again.")
        # Topics that go are edited first, since that frees their titles.
        for edit in sorted(self.plan.topic_edits.values(), key=lambda edit: not edit.fields.get("gone")):
            topic = self.writer.topic(edit.topic.id)
            if any(getattr(topic, name) != getattr(edit.topic, name) for name in edit.fields):
                if topic.id not in draft.topic_edits:
                    raise StalePlan
                raise Conflict("The topic has changed since it was read. Read it again.")
            self._edit(topic, edit.fields)

    def _edit(self, topic: Topic, fields: dict[str, str]) -> None:
        before = copy(topic)
        key = topic.key
        if "title" in fields:
            key = digests.title_key(self.writer.owner.secret, fields["title"])
        if not fields.get("gone", topic.gone):
            if self._live(key) not in (None, topic):
                if before.gone and "title" not in fields:
                    return  # Its title has been taken since, and its facts go to that topic.
                raise Conflict("Another topic has this title. Merge the two instead.")
            self.by_key[key] = topic
        topic.key = key
        for name, value in fields.items():
            setattr(topic, name, value)
        if any(getattr(before, name) != value for name, value in fields.items()):
            self.writer.touch(topic, retitled=key != before.key)

    def find(self, wanted: str | Topic) -> Topic | None:
        if isinstance(wanted, Topic):
            return self.revive(wanted.id)
        key = self.keys[wanted]
        renamed = (topic for topic in map(self.writer.topic, self.former[key]) if not topic.gone)
        return self._live(key) or next(renamed, None)

    def ever_titled(self, wanted: str | Topic) -> list[str]:
        return [wanted.id] if isinstance(wanted, Topic) else self.former[self.keys[wanted]]

    def find_or_create(self, wanted: str | Topic) -> Topic:
        """The topic with this title, created if need be."""
        if topic := self.find(wanted):
            return topic
        assert isinstance(wanted, str)
        key = self.keys[wanted]
        self.by_key[key] = topic = Topic(owner_id=self.scope.owner.id, title=wanted, key=key)
        self.writer.touch(topic, retitled=True)
        return topic

    def revive(self, topic_id: str) -> Topic:
        """The topic, brought back if it is gone. If another has taken its title since, that one."""
        topic = self.writer.topic(topic_id)
        if topic.gone:
            self._edit(topic, {"gone": ""})
        if topic.gone:
            return self._live(topic.key) or topic
        return topic

    def add_new_topics(self) -> None:
        for wanted in self.plan.new_topics:
            if self.find(wanted.title) is None and self.former[self.keys[wanted.title]]:
                continue  # Someone has deleted or merged it since an earlier import.
            topic = self.find_or_create(wanted.title)
            if not topic.version:
                topic.summary = topic.summary or wanted.summary
            self.writer.add_sessions(topic.id, wanted.sessions)
