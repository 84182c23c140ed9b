from memoryhub.owners import replies


def test_a_request_that_fails_because_its_twin_won_gets_the_twins_answer(agent_api, monkeypatch):
    fact = agent_api.post("/facts", {"topic": "Diet", "text": "Likes tea."})["fact"]
    patch = ("PATCH", f"/facts/{fact['id']}", {"version": 1, "confidence": 0.5}, {"Idempotency-Key": "k"})
    first = agent_api.call(*patch)
    # The twin commits just after this request has looked for its reply.
    looks = iter([lambda *args: None, replies._stored_reply])
    monkeypatch.setattr(replies, "_stored_reply", lambda *args: next(looks)(*args))
    assert agent_api.call(*patch).json() == first.json()
