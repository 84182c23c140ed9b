"""The wire formats of the scripted model, each with the rules that real servers enforce.

Each module has `as_chat(body)`, which gives a request's messages in the chat format, `check(request)`, which raises
`Refusal` as a real server would, and `answer(request, reply)`. Every rule names its source. For some that is
the server's error as public bug reports quote it. A search for its words finds them.
"""
