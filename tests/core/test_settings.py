import click
import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.cli.options import declared_settings, with_settings
from deadpan.errors import DeadpanError
from deadpan.settings.scoring import Scoring


def settle(*arguments, **variables):
    seen = []

    @click.command()
    @with_settings(Scoring)
    def probe(scoring):
        seen.append(scoring)

    result = CliRunner().invoke(probe, map(str, arguments), env=variables, catch_exceptions=False)
    return seen[0] if seen else result.output


def test_flag_beats_variable_beats_file(tmp_path):
    config = tmp_path / "deadpan.toml"
    config.write_bytes(b'\xef\xbb\xbfmodel = "file"\r\nlexicon = "mine.csv"\r\n')
    assert settle() == Scoring()
    assert settle("--config", config) == Scoring(str(tmp_path / "file"), (tmp_path / "mine.csv",))
    assert settle("--config", config, DEADPAN_MODEL="variable").model == "variable"
    assert settle("--config", config, "--model=flag", DEADPAN_MODEL="variable").model == "flag"


def test_a_model_in_the_file_is_a_name_or_a_path_like_any_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for written, meant in {
        "fast": "fast",
        "./fast": f"{tmp_path}/fast",
        "~/mine": "/home/ana/mine",
        "/srv/mine": "/srv/mine",
    }.items():
        (tmp_path / "deadpan.toml").write_text(f'model = "{written}"')
        assert settle("--config", "deadpan.toml", HOME="/home/ana").model == meant


def test_a_secrets_file_may_be_in_the_home_folder(tmp_path):
    (tmp_path / "key").write_text("at home\n")
    config = tmp_path / "deadpan.toml"
    config.write_text('author-key-file = "~/key"')
    assert settle("--config", config, HOME=str(tmp_path)).author_key == "at home"
    config.write_text('author-key-file = "~no-such-user/key"')
    assert "~no-such-user/key' does not exist" in settle("--config", config)


@pytest.mark.parametrize(
    ("command", "arguments", "name", "applies"),
    [
        ("run", [], "data_dir", True),
        ("demo", [], "data_dir", False),
        ("run", [], "db", True),
        ("replay", ["-"], "db", False),
        ("replay", ["-"], "track", True),
        ("sample", [], "track", False),
    ],
)
def test_a_setting_is_not_taken_for_a_flag_of_its_name(tmp_path, command, arguments, name, applies):
    config = tmp_path / "deadpan.toml"
    config.write_text('data-dir = "real"\ndb = "real.db"\ntrack = ["acme=acme OR anvil"]')
    found = cli.get_command(click.Context(cli), command)
    context = found.make_context(command, ["--config", config, *arguments], resilient_parsing=True)
    assert bool(context.params[name]) == applies


def test_a_secret_has_no_flag_and_no_repr(tmp_path):
    (tmp_path / "key").write_text("from a file\n")
    (tmp_path / "deadpan.toml").write_text('author-key = "from toml"')
    assert "No such option" in settle("--author-key", "in the process list")
    assert settle("--author-key-file", tmp_path / "key").author_key == "from a file"
    assert settle("--config", tmp_path / "deadpan.toml").author_key == "from toml"
    from_variable = settle(DEADPAN_AUTHOR_KEY="hush")
    assert from_variable.author_key == "hush"
    assert "hush" not in repr(from_variable)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'modle = "fast"', "Did you mean model"),
        (b"model = fast", "not valid TOML"),
        (b'[deadpan]\nmodel = "fast"', "top level"),
        (b'model = ["a", "b"]', "one value"),
        ('model = "fast"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_mistakes_in_the_file_are_named(tmp_path, content, cause):
    (tmp_path / "deadpan.toml").write_bytes(content)
    with pytest.raises(DeadpanError, match=cause):
        settle("--config", tmp_path / "deadpan.toml")


def test_each_setting_is_declared_once():
    names = [declared.name for declared in set(declared_settings())]
    assert sorted(names) == sorted(set(names))
