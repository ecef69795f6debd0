import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import deadpan
from deadpan.cli import cli

THREAD = [
    "The 8:15 is cancelled again",
    "And forty of their staff were let go last week",
    "Oh wonderful, I just love waiting in the rain",
]


@pytest.fixture(scope="module")
def analyzer():
    return deadpan.Analyzer()


def reading(verdict):
    return verdict.sarcasm, verdict.polarity, verdict.xphemisms


def test_a_conversation_links_each_turn_to_those_before(analyzer):
    verdicts = analyzer.score_conversation(THREAD)
    assert [verdict.context.ids for verdict in verdicts] == [[], ["0"], ["0", "1"]]
    assert [tag.topic for tag in verdicts[1].xphemisms] == ["firing"]
    assert reading(verdicts[2]) == reading(analyzer.score(THREAD[2], THREAD[:2]))


def test_the_api_and_replay_agree(analyzer, tmp_path):
    path = tmp_path / "thread.jsonl"
    posts = [
        {"id": str(number), "text": text, "parent_id": str(number - 1) if number else None}
        for number, text in enumerate(THREAD)
    ]
    path.write_text("\n".join(map(json.dumps, posts)))
    assert list(deadpan.replay(path)) == analyzer.score_conversation(THREAD)


def test_replay_tells_of_rejects(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_text('{"id": "1", "text": "fine"}\n{"id": "2", "text": ["not text"]}\n')
    with pytest.warns(UserWarning, match="1 rejected"):
        assert len(list(deadpan.replay([str(path)], model="fast"))) == 1


def test_a_misspelt_date_order_is_not_taken_for_the_other(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("text,date\nThe bus is late.,01/02/2024\n")
    with pytest.raises(deadpan.DeadpanError, match="day-first"):
        list(deadpan.replay(path, model="fast", date_order="day_first"))
    (verdict,) = deadpan.replay(path, model="fast", date_order="day-first")
    assert verdict.created_at == "2024-02-01T00:00:00Z"


def test_unscored_posts_have_no_figures_and_no_part_in_the_rate(analyzer):
    texts = ["", "[deleted]", "Der Zug hat schon wieder Verspätung.", "The bus leaves at noon."]
    verdicts = analyzer.score_many(texts)
    assert [each.status for each in verdicts] == [
        "empty",
        "deleted",
        "unsupported_language",
        "scored",
    ]
    assert [deadpan.as_dict(each)["sarcasm"] for each in verdicts[:3]] == [None] * 3
    assert analyzer.sarcasm_rate(verdicts) == analyzer.sarcasm_rate(verdicts[3:])


def test_a_user_lexicon_adds_a_topic(tmp_path):
    path = tmp_path / "ours.csv"
    path.write_text("phrase,topic,meaning,tone\nunscheduled disassembly,failure,explosion,5\n")
    verdict = deadpan.Analyzer("fast", path).score("The rocket had an unscheduled disassembly.")
    assert [(tag.topic, tag.kind) for tag in verdict.xphemisms] == [("failure", "euphemism")]


def test_misuse_is_named(analyzer):
    with pytest.raises(TypeError, match="not one string"):
        analyzer.score_many("one text")
    with pytest.raises(TypeError, match="Text 1 is float"):
        analyzer.score_many(["a", float("nan")])
    with pytest.raises(ValueError, match="as many contexts"):
        analyzer.score_many(["a", "b"], [["c"]])
    with pytest.raises(deadpan.DeadpanError, match="longer than"):
        analyzer.score("x" * 10**7)


@pytest.mark.parametrize("group", [[], ["lexicon"]])
def test_help_gives_each_commands_whole_summary(group):
    commands = CliRunner().invoke(cli, [*group, "--help"]).output.partition("Commands:")[2]
    assert commands.strip().endswith(".")
    assert "..." not in commands


def test_help_imports_nothing_heavy():
    probe = (
        "import sys; from deadpan.cli import cli\n"
        "cli(['--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numpy', 'faust', 'kafka', 'aiohttp'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
