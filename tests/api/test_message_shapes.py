"""Messages as the vendors shape them, and a conversation that is sent whole again and again."""

from unittest import mock

import pytest

from memoryhub.memory.models import Message
from tests.support import remember, run_jobs

PICTURE = "data:image/png;base64,iVBORw0KGgo"
CALL = [{"call_id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}]
CHAT = [
    {"role": "developer", "content": "Be brief."},
    {
        "role": "user",
        "name": "ann",
        "content": [
            {"type": "text", "text": "Where is this?"},
            {"type": "image_url", "image_url": {"url": PICTURE}},
        ],
    },
    {
        "role": "assistant",
        "content": None,
        "refusal": None,
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Rain."},
    {"role": "assistant", "content": "Oslo.", "annotations": []},
]
RESPONSES = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "Where is this?"},
            {"type": "input_image", "image_url": PICTURE},
        ],
    },
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"},
    {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "c1",
        "name": "weather",
        "arguments": '{"city": "Oslo"}',
    },
    {"type": "function_call_output", "call_id": "c1", "output": "Rain."},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Oslo."}]},
]
ANTHROPIC = [
    {"role": "system", "text": "Be brief."},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Where is this?"},
            {"type": "image", "source": {"data": PICTURE}},
        ],
    },
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "A fjord.", "signature": "x"},
            {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Rain."}]}
        ],
    },
    {
        "role": "assistant",
        "type": "message",
        "stop_reason": "end_turn",
        "content": [{"type": "text", "text": "Oslo."}],
    },
]


def stored():
    return list(Message.objects.order_by("number").values_list("role", "text", "calls"))


def send(api, letters, whole=True):
    """A capital is the user's message, and a small letter the assistant's."""
    messages = [{"role": "user" if each.isupper() else "assistant", "content": each} for each in letters]
    return api.post("/messages", {"session": "s", "messages": messages, "whole": whole})


def transcript():
    return "".join(text or "_" for _, text, _ in stored())


@pytest.mark.parametrize("messages", [CHAT, RESPONSES, ANTHROPIC])
def test_each_vendors_shape_makes_the_same_transcript(api, reviewer, alice, messages):
    answer = api.post("/messages", {"session": "s", "messages": messages})
    assert stored() == [
        ("system", "Be brief.", []),
        ("user", "Where is this?\n[image]", []),
        ("assistant", "", CALL),
        ("tool", "Rain.", [{"call_id": "c1", "name": ""}]),
        ("assistant", "Oslo.", []),
    ]
    assert len(answer["ids"]) == len(messages) and Message.objects.get(pk=answer["ids"][1]).role == "user"
    session_id = Message.objects.first().session_id
    assert "Rain." in reviewer.get(f"/owners/{alice.owner.id}/sessions/{session_id}").text


@pytest.mark.parametrize(
    "message, cause",
    [
        ({"role": "user", "txt": "Hi."}, "needs text or content"),
        ({"role": "user", "text": "Hi.", "content": "Hi."}, "beside text"),
        ({"role": "robot", "content": "Hi."}, "role must be"),
        ({"content": "Hi."}, "needs a role"),
        ({"role": "user", "content": [{"text": "Hi."}]}, "needs a type"),
        ({"role": "user", "content": [{"type": "text", "text": 5}]}, "as a string"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "needs a function"),
        ({"role": "assistant", "tool_calls": "all"}, "list of objects"),
        ({"type": "function_call", "name": "f", "arguments": '{"a": "\\u0000"}'}, "NUL"),
    ],
)
def test_a_message_of_no_known_shape_is_named_and_nothing_is_stored(api, message, cause):
    response = api.call("POST", "/messages", {"session": "s", "messages": [CHAT[1], message]})
    assert response.status_code == 422 and stored() == []
    assert response.json()["detail"].startswith("messages.1") and cause in response.json()["detail"]


@pytest.mark.parametrize(
    "sent, expected",
    [
        (["Aa", "AaBb", "AaBb"], "AaBb"),
        (["Yo", "YoYo", "YoYoYo"], "YoYoYo"),
        (["YoBb", "BbYo", "YoYo"], "YoBbYoYo"),
        (["YoBbYo", "YoBb"], "YoBbYo"),
        (["AoBo", "AoCo", "AoCoDo"], "AoBoCoDo"),
        (["AaBb", "AaBc"], "AaBbc"),
        (["AaBb", "sBbCc", "sBbCcDd"], "AaBbsCcDd"),
        (["A", "Aa", "AaB"], "AaB"),
    ],
    ids=["grown", "repeated", "trimmed", "sent late", "asked anew", "regenerated", "summarised", "in pieces"],
)
def test_of_a_whole_conversation_only_what_is_new_is_stored(api, sent, expected):
    added = sum(send(api, letters)["stored"] for letters in sent)
    assert (transcript(), added) == (expected, len(expected))


def test_a_plain_post_appends_and_a_whole_one_names_the_messages_that_were_there(api):
    first, second = send(api, "Aa", whole=False), send(api, "Aa", whole=False)
    assert transcript() == "AaAa"
    assert send(api, "AaAaB")["ids"][:4] == first["ids"] + second["ids"]


@pytest.mark.parametrize("again", ["AaBbCc", "BbCc", "AxBbCc"])
def test_an_erased_message_does_not_return(api, again):
    send(api, "AaBb")
    api.post("/sessions/erase", {"session": "s"})
    with mock.patch("memoryhub.erasure.compacting.compact"):
        run_jobs()
    send(api, again)
    assert transcript().replace("x", "") == "____Cc"


def test_recalled_memory_is_not_stored_with_a_message(alice, api):
    remember(alice, "Keeps bees.")
    block = api.post("/context", {"query": "bees"})["text"]
    messages = [
        {"role": "user", "content": f"{block}\n\nI use <memory> tags."},
        {"role": "tool", "content": block},
    ]
    api.post("/messages", {"session": "s", "messages": messages})
    assert [text for _, text, _ in stored()] == ["I use <memory> tags.", "[recalled memory, not stored]"]


def test_the_answer_says_whether_extraction_is_on(api, hosted):
    assert send(api, "A")["extraction"] == "off"
    hosted([])
    assert send(api, "AaB")["extraction"] == "on"
