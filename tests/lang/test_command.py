"""In these scripts, `@@` stands for `${{ item }}`."""

import os
import random
import subprocess

import pytest

from pipectl.lang.command import Command
from pipectl.lang.expression import ExpressionError
from pipectl.lang.shell_script import Script

AWKWARD = 'it\'s  "$(touch marker)" `touch marker`; * \\n\n$HOME & a[$(touch marker)] é\x01\x7f\udcff'


def command(script):
    return Command(script.replace("@@", "${{ item }}"))


@pytest.fixture
def bash(tmp_path):
    (tmp_path / "bait").touch()  # for a stray `*` to match

    def run(arguments, script=None):
        done = subprocess.run(
            arguments or ["bash", "-c", script], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, timeout=20
        )
        assert not (tmp_path / "marker").exists(), script
        return done

    return run


@pytest.fixture
def output(bash):
    def output(script, value):
        done = bash(*command(script).render({"item": value}))
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout)

    return output


@pytest.mark.parametrize("value", [AWKWARD, "", "-n"], ids=["awkward", "empty", "option"])
@pytest.mark.parametrize(
    "script",
    [
        "printf %s @@",
        "printf %s '@@'",
        'printf %s "@@"',
        "printf %s $'@@'",
        "env printf %s @@",
        'x=$(cat <<-E\n\t@@\n\tE\n); printf %s "$x"',
        'printf %s "`printf %s @@`"',
        'printf %s "$(case a in a) printf %s @@;; esac)"',
        'printf %s ${no:-@@}"${no:+@@}"',
        'printf %s "${no:=@@}"',
        'x=a; printf %s "${x/a/@@}"',
        'export x=@@; printf %s "$x"',
        'a=(1 @@); printf %s "${a[1]}"',
        "# it's a comment, ${{ env.UNSET }}\nprintf %s @@ # isn't it",
        "cat <<'A' >/dev/null\nit's\nA\nprintf %s @@",
        "[[ x@@ == x@@ && x@@ =~ ^(#|x)@@$ && zz != z@@ ]] && printf %s @@",
        "case zz in z@@) ;; *) printf %s @@;; esac",
        "f() { printf %s @@; }; f",
        "((printf %s @@) | cat)",
        "cat <(printf %s @@)",
        "((: $'\\''; printf %s \"$(printf %s @@)\") )",
        ": $((1 << 2)); printf %s @@",
        'for x in @@; do printf %s "$x"; : $((${#x} + 1)); done',
        "printf %s ${{ raw('\"') }}@@${{ raw('\"') }}",
    ],
)
def test_the_command_gets_exactly_the_value(output, script, value):
    assert output(script, value) == value


@pytest.mark.parametrize(
    ("script", "value", "expected"),
    [
        ("printf '<%s>' @@", ["a b", ["*", ""], 1], "<a b><*><><1>"),
        ("printf '<%s>' x @@", [], "<x>"),
        ("printf '<%s>' x @@", None, "<x><>"),
        ("printf '<%s>' \"@@\" '@@'", ["a", "b"], "<a b><a b>"),
        ("printf '<%s>' x@@y", ["a", "b"], "<xa><by>"),
        ("x=@@; a=(@@); echo $x ${#a[@]}", ["a", "b"], "a b 2\n"),
        ("cat <<< @@", ["a", "b"], "a b\n"),
        ("echo hi > @@; cat 'a b'", ["a b"], "hi\n"),
        ('echo $@@ "$@@" "\\@@"', 5, "$5 $5 \\5\n"),
        ("echo $((@@ + 1)) $((5 - @@))", "010", "11 -5\n"),
        ("x=abc; echo ${x:@@}", -1, "c\n"),
        ("echo ${{ raw('a | tr a b') }}", None, "b\n"),
        ("cat <<'E'\n${{ raw('$x') }}\nE", None, "$x\n"),
    ],
)
def test_lists_numbers_and_raw_code(output, script, value, expected):
    assert output(script, value) == expected


def test_values_shift_no_line_numbers_and_are_not_exported(output):
    assert output(": @@\necho $LINENO", "a\nb") == output(":\necho $LINENO", None)
    assert "private text" not in output(": @@; env", "private text")


@pytest.mark.parametrize(
    "script",
    [
        *("echo $((@@))", 'echo "$[ @@ ]"', "((@@))", "for ((i = @@; 0; )); do :; done", 'echo $(("@@" + 1))'),
        *("a[@@]=1", "echo ${a[@@]}", "a=([@@]=1)", "echo ${x:@@}", "echo ${x:1:@@}", "echo $((${no:-@@}))"),
        *("[[ @@ -gt 1 ]]", '[[ 1 -eq "@@" ]]', "[[ -v @@ ]]", "[ -v @@ ]", "let n=@@", 'builtin let "n = @@"'),
        *("declare -i n=@@", "declare -i n; n=@@", "n=@@; m=$n; echo $((m))", "for n in @@; do ((n)); done"),
        *("n=@@; echo ${!n}", "declare @@=1", "declare -a a=@@", "a=(); declare a=@@", "local -n r=@@", "RANDOM=@@"),
        *(
            "read @@",
            "unset @@",
            "printf -v @@ x",
            "echo >&@@",
            "echo 2>&@@",
            "cat <<E\n$((@@))\nE",
            "if((@@));then :;fi",
        ),
    ],
)
def test_where_bash_evaluates_a_value_it_is_checked(script):
    assert command(script).render({"item": 1})[1]
    with pytest.raises(ExpressionError, match="the shell"):
        command(script).render({"item": "a[$(touch marker)]"})


@pytest.mark.parametrize(
    "script",
    [
        *("cat <<'E'\n@@\nE", "cat <<\\E\n@@\nE", "cat <<@@\nx\n", "cat <<E\n@@\n  E", "echo \\@@", "echo $'\\@@'"),
        *("echo ${@@}", "echo ${x:=@@}", "echo \"${x:-'@@'}\"", 'echo `echo \\"@@\\"`', "$(" * 200 + "@@"),
    ],
    ids=range(11),
)
def test_a_place_where_no_value_stays_data_points_to_env(script):
    with pytest.raises(ExpressionError, match="env = ") as caught:
        command(script)
    assert caught.value.source == "item"


@pytest.mark.parametrize(
    ("script", "value", "words"),
    [
        ("cp @@ b", "a\0", "NUL"),
        ("echo @@", ["\0"], "NUL"),
        ("echo > @@", ["a", "b"], "one file"),
        ("a @@", "\ud800", ""),
    ],
)
def test_a_value_that_cannot_be_passed(script, value, words):
    with pytest.raises(ExpressionError, match=f"in `item`.*{words}"):
        command(script).render({"item": value})


@pytest.mark.parametrize("script", ["false | cat", "false\ntrue", "echo $NOT_SET_ANYWHERE"])
def test_scripts_are_strict(bash, script):
    assert bash(*command(script).render({})).returncode != 0


def test_a_plain_command_needs_no_shell():
    assert command("\n cp -r @@ \\\n 'a b'/\"@@\" '' # done\n").render({"item": ["x", "y"]}) == (
        ["cp", "-r", "x", "y", "a b/x y", ""],
        None,
    )
    assert command("@@ x").render({"item": "ls"}) == (["ls", "x"], None)


@pytest.mark.parametrize(
    "script",
    [
        "echo a",
        "@@ a",
        "A=1 ls",
        "ls *",
        "ls ~",
        "ls {a,b}",
        "ls $A",
        "ls > a",
        "ls; ls",
        "ls\nls",
        "time ls",
        "ls '",
        "",
    ],
)
def test_anything_else_goes_to_bash(script):
    assert command(script).render({"item": "cd"})[0] is None


def test_the_list_form_is_never_shell():
    listed = Command(["echo", "${{ item }}", "it's ${{ item }} $HOME", 3, "", "${{ raw('|') }}"])
    assert listed.render({"item": ["a", "b"]}) == (["echo", "a", "b", "it's a b $HOME", "3", "", "|"], None)
    assert Command(["if", "A=1"]).render({}) == (["if", "A=1"], None)
    with pytest.raises(ExpressionError, match="name is empty"):
        Command(["${{ item }}"]).render({"item": []})


@pytest.mark.parametrize(
    "script",
    [
        "eval @@",
        "bash -ec 'cat @@'",
        "ssh host ls @@",
        "find . -exec sh -c 'a @@' ';'",
        "python3 - <<E\n@@\nE",
        "awk '@@'",
    ],
)
def test_another_interpreter_gets_a_warning(script):
    assert [source for _, source in command(script).warnings] == ["item"]


@pytest.mark.parametrize(
    "script",
    ["sh -c 'cat \"$1\"' _ @@", "bash run.sh -c @@", "python x.py -c @@", "awk -v a=@@ 'b>=a' @@", "grep -c @@"],
)
def test_an_argument_gets_no_warning(script):
    assert command(script).warnings == ()


def test_display_quotes_masks_and_cuts():
    assert command("a @@ \"@@\" '@@'").display({"item": "x $y"}) == "a 'x $y' \"x \\$y\" 'x $y'"
    assert command("a @@").display({"item": "it's"}, lambda text: text.replace("it's", "***")) == "a '***'"
    assert command("a @@").display({"item": list(range(1000))}).endswith("19 ... (980 more)")


def test_words_programs_and_variables():
    script = command('A=1 env B=$C ./a.sh @@ | tee "$(python < b.py)"; if true; then . "${D}/x" lib.sh; fi')
    assert script.words({"item": ["p", "q"]}).commands == [
        ["env", "B=*", "./a.sh", "p", "q"],
        ["./a.sh", "p", "q"],
        ["python", "b.py"],
        ["tee", "*"],
        ["true"],
        [".", "*/x", "lib.sh"],
    ]
    assert script.programs == {"env", "./a.sh", "python", "tee", "true", "."}
    assert script.variables >= {"C", "D"}
    assert command("@@ a").programs is None
    assert command("echo $((n + 1)); printenv p # $q").variables == {"n", "p"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\nb\n", "# It's new.\n\na  # why\n\n\t# more \\\nb\n# end"),
        ("x=(\n a\n b\n)", "x=(\n a # one\n # two\n b\n)"),
        ("cat <<E\n# text\nE\nb", "cat <<E # why\n# text\nE\n# more\nb"),
        ('cd "$(dirname "$0")"; a @@', '# ${{ env.A }}\ncd "$(dirname "$0")"; a @@'),
    ],
)
def test_comments_are_no_part_of_the_meaning(old, new):
    assert command(old).meaning == command(new).meaning


@pytest.mark.parametrize(
    "script",
    [
        *("cat <<E\n# %\nE", "cat <<'E'\n# %\nE", "a <<A <<B\nA\n# %\nB", "x=$(cat <<E\n# %\nE\n)", "a '\n# %\n'"),
        *('a "\n# %\n"', 'a "$(b "\n# %")"', "a $'\\'\n# %'", "a ${x:- # %}", "a b#%", "a \\ #%", "a $(b)#%", "a $#%"),
        *("a\\\n#%", "[[ a =~ (b|#%) ]]", "[[ a =~ ( #%) ]]", "a `b # c` %", "a @(b| #%)", "a=(b)#%", "a $((2#%))"),
        *("#!/bin/sh -%\na", "#SBATCH --mem=%\na", '# %\nsed -n 1p "$0"', "a ${{ '%' }}", "a ${{ raw('\"') }} # %"),
        "a `b \\` #%\\``",
    ],
)
def test_what_only_looks_like_a_comment_is_part_of_it(script):
    assert command(script.replace("%", "1")).meaning != command(script.replace("%", "2")).meaning


@pytest.mark.parametrize(("old", "new"), [("a \\\n b", "a \\\n # c\n b"), ("a <<E\nE", "a <<E\n\nE")])
def test_so_is_a_line_that_only_looks_blank(old, new):
    assert command(old).meaning != command(new).meaning


# Each `%w` is a word, `%d` the inside of double quotes, `%c` a command.
GRAMMAR = {
    "c": [
        *("printf '<%s>' %w %w", "printf '<%s>' %w", "%c; %c", "%c | cat", "( %c\n)", "{ %c\n}", "%c && %c"),
        *("if true; then %c\nfi", "case %w in (q|r) ;; *) %c\n;; esac", "case q in x%w) ;; q) %c\nesac"),
        *('v=%w; printf %s "$v"', "a=(%w\n%w); printf '<%s>' \"${a[@]}\"", "for i in %w; do %c\ndone", "cat <<< %w"),
        *("{ cat <<E\n%d'\"\nE\n}", "{ cat <<'E'\n'\"$(`\nE\n}", "{ # ' \" @@ (\n%c\n}", "f() { %c\n}; f"),
        *("[[ %w == %w || a =~ (a|b) ]] && %c", "cat <(%c\n)", ": $((1 << (2))) && %c", "{ cat <<-E; %c\n\t%d\n\tE\n}"),
        *("env printf '<%s>' %w %w", 'export v=%w; printf %s "$v"', "((%c) )"),
    ],
    "w": [
        *("@@", "@@", "a", "'@@'", "'\"@@ $('", '"%d"', "%w%w", "$'\\'@@\\t'", "\\'", '\\"', "a#", "${no:-%w}"),
        *('"$( %c\n)"', '$"%d"', '"${one/1/%w}"', '"${one#%w}"'),
    ],
    "d": [
        "@@",
        "a ",
        "'@@'",
        "%d%d",
        "\\$",
        "\\\\",
        "$( %c\n)",
        "${no:-@@}",
        '${no:-"@@"}',
        "`printf %s @@`",
        "$one@@ ",
    ],
}
TOKEN = "Zq9"


def generated(rng, symbol, depth):
    forms = [form for form in GRAMMAR[symbol] if depth > 0 or not any(f"%{s}" in form for s in GRAMMAR)]
    first, *rest = rng.choice(forms or GRAMMAR[symbol][:1]).split("%")
    return first + "".join(
        generated(rng, text[0], depth - 1) + text[1:] if text[0] in GRAMMAR else f"%{text}" for text in rest
    )


def rounds(default):
    return range(int(os.environ.get("FUZZ_ROUNDS", default)))


def test_random_scripts_treat_any_value_as_bash_treats_a_harmless_word(bash):
    rng, judged = random.Random(int(os.environ.get("FUZZ_SEED", "1"))), 0
    for _ in rounds(200):
        script = "one=1; " + generated(rng, "c", rng.randint(1, 4))
        value = "".join(rng.choices([*AWKWARD, AWKWARD, "\nE\n", ")", "}"], k=rng.randint(1, 6))) + "."
        harmless = "set -euo pipefail; " + script.replace("$one@@", "${one}@@").replace("@@", TOKEN)
        expected = bash(None, harmless)
        if expected.returncode or expected.stderr:
            continue
        try:
            rendered = command(script).render({"item": value})
        except ExpressionError as error:
            assert "kept as data" in error.message, script
            continue
        judged += 1
        assert bash(None, Script(harmless).code).stdout == expected.stdout, script
        assert command(script).words({"item": value}).commands, script
        assert bash(*rendered).stdout == expected.stdout.replace(TOKEN.encode(), os.fsencode(value)), script
    assert judged > 100


SCRAPS = [*"'\"`\\(){}[]#;|\n =$", "@@", "@@", "@@", "$(", "$((", "))", "${x", ":", ":-", "<<E", "\nE\n", "[[ ", " ]]"]
SCRAPS += [
    " -eq ",
    "echo ",
    "a[",
    "]=",
    "x=",
    "case ",
    " in ",
    ";;",
    "esac",
    "let ",
    "declare ",
    "$'",
    "((",
    "$[",
    "<<<",
]


def test_no_jumble_of_shell_syntax_runs_a_value(bash):
    rng, ran = random.Random(int(os.environ.get("FUZZ_SEED", "1"))), 0
    for _ in rounds(400):
        script = "x=abc; " + "".join(rng.choices(SCRAPS, k=rng.randint(2, 10)))
        try:
            rendered = command(script).render({"item": "x[$(touch marker)]`touch marker`"})
        except ExpressionError:
            continue
        ran += 1
        assert command(script).display({"item": 1}).startswith("x=abc; ")
        bash(*rendered)
    assert ran > 200
