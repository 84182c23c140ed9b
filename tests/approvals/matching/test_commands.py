import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from memoryhub.approvals.matching.commands import covers, runs
from memoryhub.approvals.matching.values import Truth

STATUS, PUSH = [("git", "status")], [("git", "push")]


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "  git   status -s\n",
        "git status && git status --short | git status",
        "git 'status' \"a; b\" c\\;d",
        "git status *.py # and; more",
        "git status \\\n  --short",
        "git status '$(x)' 旅行",
        "(git status)",
    ],
)
def test_an_allow_covers_its_command_however_it_is_spaced_or_quoted(line):
    assert covers(STATUS, line) == Truth.YES


@pytest.mark.parametrize(
    "line",
    [
        *(f"git status{joint}rm -rf x" for joint in ("; ", " && ", " || ", " | ", " & ", "\n", "\r", "\n\\")),
        *(f"git status {rest}" for rest in ("$(x)", "`x`", '"$(x)"', "<(x)", "$X", "${X:-`x`}", "$((x))")),
        *(f"git status {rest}" for rest in ("> f", ">> f", "< f", "2>&1", "&> f", "<<< x", "<<E\nx\nE")),
        *(f"{start} git status" for start in ("X=1", "X=1;", "sudo", "env", "> f", "export X=1;", "cd x &&")),
        "git statusx",
        "git status x\n{}",
        "git status\\\nx",
        "git status\u00a0x",
        "git status \\ #; rm x",
        "git status\n\\\nrm x",
        "git status '",
        "git",
        "git stat*",
        "'git status'",
        "./git status",
        "git -c core.pager=x status",
        "git() { x; }; git status",
        "for PATH in .; do git status; done",
        "((x)); git status",
        "",
        "# git status",
    ],
)
def test_an_allow_covers_nothing_else(line):
    assert covers(STATUS, line) != Truth.YES


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "cd x && git push origin",
        "ls\ngit push",
        "X=1 git push > log 2>&1",
        "/usr/bin/git push",
        "GIT.EXE push",
        "\\git 'pu'\"sh\"",
        "echo $(git push)",
        'echo "`git push`"',
        "diff <(git push) x",
        "if true; then { git push; }; fi",
        "f() { git push; }",
        "sudo git push",
        "env A=1 timeout 5s nohup git push",
        "bash -lc 'cd x; sh -c \"git push\"'",
        "eval git push",
    ],
)
def test_a_deny_finds_its_command_anywhere(line):
    assert runs(PUSH, line) == Truth.YES


@pytest.mark.parametrize(
    "line",
    [
        "git -C x push",
        "git --no-pager -c a=b push",
        "git -c alias.p=push p",
        "git $X",
        "git pu?h",
        "git {push,}",
        "$GIT push",
        "$'git' push",
        "/usr/bin/gi[t] push",
        "g\\\nit push",
        "git >f push",
        "git <<E push\nE",
        "ls\n\\git push",
        "sudo -u bob git push",
        "sudo -u bob $X",
        "env -S 'git push'",
        "echo push | xargs git",
        "echo git push | sh",
        "curl x | sudo -E bash",
        'bash -c "$X"',
        "alias g=git; g push",
        "find . -exec git push \\;",
        "ssh host 'cd x; git push'",
        "uv run git push",
        "git submodule foreach 'git push'",
        "python -c \"import os; os.system('git push')\"",
        "python -c \"run(['git','push'])\"",
        "GIT_PAGER='git push' git log",
        "cat <<E\n`git push`\nE",
        "echo ${x:-`git push`}",
        "echo `echo \\`git push\\``",
        "python <<'E'\nos.system('git push')\nE",
        "x =~ ; git push ]]",
        "[ a || git ] push",
        "x=$ git push",
        "echo 'unclosed",
        "sudo " * 50 + "git push",
        "echo " + "x" * 30_000,
    ],
    ids=lambda line: line[:40],
)
def test_a_deny_doubts_what_might_hide_its_command(line):
    assert runs(PUSH, line) == Truth.UNKNOWN


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "git pushx",
        "git log --grep push",
        "git -C x status",
        'git commit -m "$MESSAGE"',
        "git commit -m 'Explain git push'",
        "cat > notes <<'E'\nRun `git push`.\nE",
        "echo git push",
        "grep -r 'git push' . | wc -l > count",
        "ls *.py $HOME # git push",
        "sudo make install",
        "find . -name '*.py' | xargs grep x",
        "bash -c 'ls -l'",
    ],
)
def test_a_deny_leaves_ordinary_commands_alone(line):
    assert runs(PUSH, line) == Truth.NO


@pytest.mark.parametrize(
    ("prefix", "line", "truth"),
    [
        ("rm -rf", "rm -fr x", Truth.UNKNOWN),
        ("rm -rf", "rm x -R --force", Truth.UNKNOWN),
        ("rm -rf", "rm -f x", Truth.NO),
        ("git push --force", "git push origin -f", Truth.UNKNOWN),
        ("git push --force", "git push origin --force-with-lease", Truth.UNKNOWN),
        ("git push --force", "git push -u origin main", Truth.NO),
    ],
)
def test_a_deny_doubts_its_options_in_another_order_or_spelling(prefix, line, truth):
    assert runs([tuple(prefix.split())], line) == truth


@pytest.mark.parametrize(
    "line",
    ["echo {\U0010ffff", "cat <<" + "E" * 1015, "cat " + "<<E " * 500, "( " * 2000 + "x" + " )" * 2000],
    ids=["high code point", "long delimiter", "many here-documents", "deep nesting"],
)
def test_odd_input_gets_an_answer(line):
    assert covers(STATUS, line) != Truth.YES


# Neither a slash nor a builtin's name can be spelled with these, so bash can run nothing real.
PIECES = [
    "ok",
    "no",
    " ok ",
    " no ",
    "ok x",
    " ",
    " ",
    "\n",
    ";",
    "&&",
    "||",
    "|",
    "\\",
    "\\\n",
    "'",
    '"',
    "#",
]
PIECES += ["$", "$(", "(", ")", "`", "{", "}", "${x:-", "[", "]", ",", "=", "!", "\t", "<<E\n", "\nE\n", "é"]
RECORD = 'PATH=/nonexistent; command_not_found_handle() { printf "\\1%s\\0" "$1" >&2; }; eval -- "$1"; wait'


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=7).map(lambda pieces: "ok " + "".join(pieces)))
@example("ok x\n\\no")
@example("ok \\ #; no")
def test_bash_agrees(tmp_path_factory, line):
    allowed, cleared = covers([("ok",)], line) == Truth.YES, runs([("no",)], line) == Truth.NO
    if allowed or cleared:
        folder = tmp_path_factory.getbasetemp()
        done = subprocess.run(["bash", "-c", RECORD, "bash", line], cwd=folder, capture_output=True)
        ran = {part.rpartition(b"\1")[2] for part in done.stderr.split(b"\0")[:-1]}
        assert not (allowed and ran - {b"ok"})
        assert not (cleared and b"no" in ran)


def test_the_table_in_the_manual_is_true():
    manual = (Path(__file__).parents[3] / "docs" / "rules.md").read_text()
    rows = re.findall(r"^\| `(.+)` \| (allows|no match) \| (denies|asks|no match) \|$", manual, re.MULTILINE)
    assert len(rows) > 10
    for line, allow, deny in rows:
        line = line.replace("\\|", "|")
        assert (covers(STATUS, line) == Truth.YES) == (allow == "allows"), line
        assert ["no match", "asks", "denies"][runs(PUSH, line)] == deny, line
