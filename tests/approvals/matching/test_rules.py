from fnmatch import fnmatchcase

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memoryhub.approvals.matching import impossible, patterns
from memoryhub.approvals.matching.index import Index
from memoryhub.approvals.matching.rules import RESERVED, Call, Matcher, matches
from memoryhub.approvals.matching.values import Truth

ABSENT = object()
quick = settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def verdict(rules, call):
    found = matches([Matcher(id=number, **rule) for number, rule in enumerate(rules)], call)
    return found[0].effect if found else "ask"


def rule(effect, op, value, argument="x"):
    return {"action": "t", "effect": effect, "conditions": [{"argument": argument, "op": op, "value": value}]}


# Each row gives the verdict under the condition as an allow, then as a deny beside an allow for everything.
HOLDS, FAILS, UNKNOWN, PARTLY = ("allow", "deny"), ("ask", "allow"), ("ask", "ask"), ("ask", "deny")


def verdicts(op, value, arguments, argument="x"):
    call, anything = Call("t", arguments), {"action": "*", "effect": "allow"}
    allow, deny = rule("allow", op, value, argument), rule("deny", op, value, argument)
    return verdict([allow], call), verdict([deny, anything], call)


@pytest.mark.parametrize(
    ("op", "value", "given", "expected"),
    [
        ("equals", {"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, HOLDS),
        ("equals", 1, 2, FAILS),
        ("equals", 1, "1", UNKNOWN),
        ("equals", 1, True, UNKNOWN),
        ("equals", 2**60, 2**60 + 1, FAILS),
        ("equals", {"a": 1}, {"a": True}, FAILS),
        ("equals", None, None, HOLDS),
        ("equals", None, ABSENT, UNKNOWN),
        ("equals", ["a", "b"], ["a", "b"], HOLDS),
        ("equals", ["a", "b"], ["a"], FAILS),
        ("equals", "a", ["a", "a"], HOLDS),
        ("one_of", ["a", "b"], ["b", "a"], HOLDS),
        ("one_of", ["a", "b"], ["a", "c"], PARTLY),
        ("one_of", ["a", "b"], ["c", ["a"]], PARTLY),
        ("one_of", ["a", "b"], ["c", 1], UNKNOWN),
        ("one_of", ["a", "b"], [], FAILS),
        ("one_of", ["a", "b"], ["c"] * 1001, UNKNOWN),
        pytest.param("path_under", ".", "a" * 500_000, HOLDS, id="long path"),
        ("glob", "*@example.com", "a@example.com", HOLDS),
        ("glob", "*@example.com", "a@example.com.evil.org", FAILS),
        ("glob", "*@example.com", "a@example.com\n", FAILS),
        ("glob", "*", 1, UNKNOWN),
        ("regex", "a|ab", "ab", HOLDS),
        ("regex", "b", "ab", FAILS),
        ("regex", "a.*", "a\nb", PARTLY),
        pytest.param("regex", "(a+)+b", "a" * 100_000, FAILS, id="no backtracking"),
        ("at_most", 10, 10.0, HOLDS),
        ("at_most", 10, 10.5, FAILS),
        ("at_most", 10, "5", UNKNOWN),
        ("at_most", 10, True, UNKNOWN),
        ("at_least", 10, [10, 9], PARTLY),
        ("path_under", "/data/", "/data", HOLDS),
        ("path_under", "/data", "//data/./a/../b", HOLDS),
        ("path_under", "/data", "/../data/x", HOLDS),
        ("path_under", "/data", "/data/../etc", FAILS),
        ("path_under", "/data", "/data\\..\\etc", FAILS),
        ("path_under", "/data", "/database", FAILS),
        ("path_under", "/data", "/etc/a\\..\\..\\data/x", PARTLY),
        ("path_under", "/data", "/data/a\\b/../../etc", PARTLY),
        ("path_under", "/data", "/DATA/x", UNKNOWN),
        ("path_under", "/data", "data/x", UNKNOWN),
        ("path_under", "/data", "/data/x\0", UNKNOWN),
        ("path_under", "/", "/x", HOLDS),
        ("path_under", "C:\\data", "C:/data\\x", HOLDS),
        ("path_under", "data", "./data/x", HOLDS),
        ("path_under", "data", "../app/data/x", UNKNOWN),
        *(("path_under", ".", path, UNKNOWN) for path in ("/x", "~/x", "$HOME/x", "C:x", "file:///x", "")),
        ("path_under", "~", "~/x", HOLDS),
        ("path_under", "~", "~/../x", UNKNOWN),
        ("command_prefix", "git status\nls", "ls -l && git status", HOLDS),
        ("command_prefix", "git push", "cd x && git push", PARTLY),
        ("command_prefix", "git push", ["git", "push"], PARTLY),
        ("command_prefix", "git push", 'git push "', UNKNOWN),
    ],
)
def test_a_condition_allows_when_sure_denies_when_sure_and_otherwise_asks(op, value, given, expected):
    assert verdicts(op, value, {} if given is ABSENT else {"x": given}) == expected


@pytest.mark.parametrize(
    ("argument", "arguments", "expected"),
    [
        ("a.b", {"a": {"b": 1}}, HOLDS),
        ("a.b", {"a.b": 1, "a": {"b": 2}}, FAILS),
        ("a.b", {"a": "b"}, UNKNOWN),
        ("a.b", {"a": [{"b": 1}, {"b": 2}]}, PARTLY),
        ("a.b", {"a": [{"b": 1}, {}]}, PARTLY),
        ("a.1", {"a": [2, 1]}, HOLDS),
        ("a.2", {"a": [2, 1]}, UNKNOWN),
    ],
)
def test_a_dotted_path_reaches_nested_values(argument, arguments, expected):
    assert verdicts("equals", 1, arguments, argument) == expected


@pytest.mark.parametrize(
    ("op", "value"),
    [
        ("contains", "a"),
        ("one_of", "a"),
        ("one_of", []),
        ("regex", "("),
        ("regex", r"(a)\1"),
        ("glob", 1),
        ("glob", "[z-a]"),
        ("at_most", "1"),
        ("at_least", True),
        ("path_under", ""),
        ("path_under", "../x"),
        *(("command_prefix", value) for value in (" ", "git *", "a; b", "a > b", "#", ["git"])),
    ],
)
def test_a_senseless_condition_is_refused(op, value):
    with pytest.raises(ValueError, match="Condition 1: "):
        Matcher(**rule("allow", op, value))


def test_a_list_of_commands_is_refused_with_the_way_to_give_several():
    with pytest.raises(ValueError, match="separate lines"):
        Matcher(**rule("allow", "command_prefix", ["ls", "pwd"]))


@pytest.mark.parametrize("action", RESERVED)
def test_only_an_allow_that_spells_out_its_family_matches_a_reserved_action(action):
    call, family = Call(action, {}), {"action": action.partition(".")[0] + ".*", "effect": "allow"}
    for pattern in ("*", "*.*", "m*", "p*", "memory*", "memory?merge", "[mp]*"):
        assert verdict([{"action": pattern, "effect": "allow"}], call) == "ask"
    assert verdict([family], call) == ("ask" if action == "memory.replace" else "allow")
    assert verdict([{"action": action, "effect": "allow"}], call) == "allow"
    assert verdict([family, {"action": "*", "effect": "deny"}], call) == "deny"


@quick
@given(st.text("ab*?[]!.\\^", max_size=6), st.text("ab[]!.\\^\n", max_size=4))
def test_globs_mean_what_they_do_in_python(glob, text):
    compiled = patterns.compile_regex(patterns.glob_to_regex(glob))
    assert bool(compiled.fullmatch(text)) == fnmatchcase(text, glob)
    assert patterns.compile_regex(patterns.glob_to_regex(patterns.escape_glob(glob))).fullmatch(glob)


WORDS = [
    "a",
    "b",
    "/a",
    "/a/b",
    "/A/b",
    "/a\\b/..",
    "a/..",
    "",
    "git push",
    "sudo git -C a push",
    "$x",
    "git $x",
    "git -c a=push",
    "a\nb",
]
scalars = st.sampled_from([*WORDS, 1, 2.5, True, None])
values = scalars | st.lists(scalars, max_size=2) | st.fixed_dictionaries({"y": scalars})
tests = st.one_of(
    st.tuples(st.just("equals"), values),
    st.tuples(st.just("one_of"), st.lists(scalars, min_size=1, max_size=3)),
    st.tuples(st.sampled_from(["glob", "regex"]), st.sampled_from(["a", "a.*", "/a*", ".*b"])),
    st.tuples(st.sampled_from(["at_most", "at_least"]), st.integers(0, 3)),
    st.tuples(st.just("path_under"), st.sampled_from(["/", "/a", "/a/b", "a", "."])),
    st.tuples(st.just("path_under"), st.sampled_from([["/a/b", "/A"], ["/a", "a"]])),
    st.tuples(st.sampled_from(["glob", "regex"]), st.just(["a", "/a*"])),
    st.tuples(st.just("command_prefix"), st.sampled_from(["git", "git push", "git -C", "a", "b\na"])),
)
conditions = st.builds(
    lambda argument, test: {"argument": argument, "op": test[0], "value": test[1]},
    st.sampled_from(["x", "x", "x", "x.y", "z"]),
    tests,
)


def rules(*effects):
    return st.fixed_dictionaries(
        {
            "action": st.sampled_from(["t", "t", "*", "u", "memory.*", "mode_*"]),
            "effect": st.sampled_from(effects),
            "conditions": st.lists(conditions, max_size=2),
            "session": st.sampled_from(["", "", "s"]),
            "agent": st.sampled_from(["", "", "g"]),
        }
    )


calls = st.builds(
    Call,
    st.sampled_from(["t", "t", "u", "memory.merge", "plan.approve"]),
    st.dictionaries(st.sampled_from(["x", "z"]), values),
    st.sampled_from(["", "s"]),
    st.sampled_from(["", "g"]),
)


@quick
@given(st.lists(rules("allow", "allow", "allow", "ask", "deny"), max_size=5), rules("ask", "deny"), calls)
def test_adding_a_deny_or_an_ask_never_allows_more_whatever_the_order(existing, added, call):
    order = ["deny", "ask", "allow"].index
    after = verdict([*existing, added], call)
    assert order(after) <= order(verdict(existing, call))
    assert after == verdict([added, *reversed(existing)], call)


@quick
@given(st.lists(rules("allow", "ask", "deny"), max_size=8), st.lists(calls, min_size=4, max_size=4))
def test_the_index_finds_what_trying_every_rule_finds(specs, some_calls):
    # Twice each, since a rule that is alone with its test is not looked up.
    every = [Matcher(id=number, **spec) for number, spec in enumerate(specs * 2)]
    index = Index(every)
    for call in some_calls:
        assert matches(index.candidates(call), call) == matches(every, call)


@quick
@given(st.sampled_from(["allow", "deny"]), tests, tests)
def test_no_rule_that_is_called_impossible_matches_a_value(effect, first, second):
    both = [{"argument": "x", "op": op, "value": value} for op, value in (first, second)]
    matcher = Matcher(action="t", effect=effect, conditions=both)
    matched = [
        value
        for value in [*WORDS, "/a/b/c", 0, 1, 2.5, 3]
        if matcher.test(Call("t", {"x": value})) == Truth.YES
    ]
    assert not (matched and any(impossible.reasons(matcher, single_values=True)))


@pytest.mark.parametrize("effect", ["allow", "deny"])
@pytest.mark.parametrize(
    ("op", "value", "given"),
    [
        ("equals", "a{}", "a7"),
        ("glob", "*@{}.org", "a@7.org"),
        ("regex", "a+{}", "aa7"),
        ("path_under", "/data/{}", "/data/7/x"),
        ("command_prefix", "tool{}", "tool7 run x"),
        ("command_prefix", "git run{}", "git run7 x"),
    ],
)
def test_the_index_narrows_many_rules_to_the_one_that_matters(effect, op, value, given):
    index = Index(Matcher(id=number, **rule(effect, op, value.format(number))) for number in range(100))
    assert [found.id for found in index.candidates(Call("t", {"x": given}))] == [7]
