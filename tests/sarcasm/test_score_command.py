import json

import msgspec
from click.testing import CliRunner

from deadpan import Analyzer
from deadpan.cli import cli

POST = "Oh great, I just love doing homework all weekend!"


def score(*arguments, **options):
    result = CliRunner().invoke(cli, ["score", "--model", "fast", *arguments], **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_it_explains_members_context_and_contrast():
    output = score(POST, *[f"--context={turn}" for turn in ("Oldest", "Middle", "Newest")])
    lines = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert lines["Members"].startswith("first stage 0.")
    assert (lines["Parent"], lines["Grandparent"]) == ("Newest", "Middle")
    assert lines["Contrast"].startswith(
        'the evaluation "love" (+3.2) against the situation "homework"'
    )


def test_json_is_the_verdict():
    expected = Analyzer("fast").score(POST, ["Any plans?"], "reddit")
    printed = score("-", "--context", "Any plans?", "--source", "reddit", "--json", input=POST)
    assert json.loads(printed) == msgspec.to_builtins(expected)


def test_a_marker_is_named_as_the_reason():
    assert "marker" in score("The library opens at nine /s")


def test_an_unscored_post_says_why():
    assert score("[deleted]").split() == ["Not", "scored", "deleted"]


def test_posts_cannot_steer_the_terminal():
    assert "\x1b" not in score(POST, "--context", "\x1b[2Jgone", color=True)


def test_json_cannot_steer_the_terminal_either():
    text = f"{POST} \x9b2J \u202e"
    printed = score(text, "--json")
    assert printed.isascii()
    assert json.loads(printed)["text"] == text


def test_standard_input_is_utf8():
    assert json.loads(score("-", "--json", input=POST.encode("utf-8-sig")))["text"] == POST
    result = CliRunner().invoke(cli, ["score", "-"], input="A café".encode("cp1252"))
    assert result.exit_code == 1
    assert "not UTF-8" in result.stderr
