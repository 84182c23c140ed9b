from django.utils import timezone

from memoryhub.memory.models import Message


def test_a_message_keeps_its_own_time(agent_api):
    before = timezone.now()
    messages = [
        {"role": "user", "text": "With a zone.", "at": "2024-03-05T10:00:00+02:00"},
        {"role": "user", "text": "Without a zone.", "at": "2024-03-06T10:00:00"},
        {"role": "user", "text": "Undated."},
    ]
    agent_api.post("/messages", {"session": "s", "messages": messages})
    zoned, plain, undated = (message.at for message in Message.objects.order_by("number"))
    assert zoned.isoformat() == "2024-03-05T08:00:00+00:00"
    assert plain.isoformat() == "2024-03-06T10:00:00+00:00"
    assert undated >= before


def test_a_time_that_is_none_is_refused(agent_api):
    body = {"session": "s", "messages": [{"role": "user", "text": "Hello.", "at": "soon"}]}
    assert agent_api.call("POST", "/messages", body).status_code == 422
    assert not Message.objects.exists()
