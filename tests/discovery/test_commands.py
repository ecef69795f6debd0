import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from tests.daemon.harness import Daemon, append
from tests.discovery.stream import ordinary, say


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, ["lexicon", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def payloads(documents):
    return [{"id": post.id, "text": post.text, "author": post.author} for post in documents]


def test_discover_ranks_a_coinage_and_leaves_out_a_spammers_and_a_single_threads():
    chain = [
        {"id": post.id, "text": post.text, "parent_id": f"blipped{number - 1}"}
        for number, post in enumerate(say("death", ["blipped"], 30))
    ]
    posts = [*ordinary(), *say("death", ["zorped"], 30), *say("death", ["grunked"], 30, author="a")]
    append(Path("posts.jsonl"), payloads(posts) + chain)

    found = lines("discover", "posts.jsonl", "--candidates", 2, "--topic", "death", "--queue")

    assert (found[0]["phrase"], found[0]["topic"], found[0]["rank"]) == ("zorped", "death", 1)
    assert found[0]["kind"] == "euphemism"
    assert "zorped" in found[0]["examples"][0]["text"]
    assert not {"blipped", "grunked"} & {each["phrase"] for each in found}
    assert lines("queue") == [each for each in found if each["score"] >= 0.6]
    run("reject", "zorped")
    assert "zorped" not in {each["phrase"] for each in lines("queue")}


def test_discover_takes_several_topics():
    posts = [*ordinary(), *say("death", ["zorped"], 30), *say("firing", ["grunked"], 30)]
    append(Path("posts.jsonl"), payloads(posts))

    topics = ["--topic", "death", "--topic", "firing"]
    found = lines("discover", "posts.jsonl", "--candidates", 1, *topics)

    assert {each["phrase"]: each["topic"] for each in found} == {
        "zorped": "death",
        "grunked": "firing",
    }
    assert {each["topic"] for each in lines("list", *topics)} == {"death", "firing"}


def test_a_cut_off_archive_is_searched_and_then_reported():
    whole = gzip.compress("\n".join(map(json.dumps, payloads(ordinary()))).encode())
    Path("cut.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    result = run("discover", "cut.jsonl.gz", "--min-authors", 1000, status=1)
    assert "cut.jsonl.gz" in result.stderr.splitlines()[-1]


def test_the_exported_lexicon_is_the_reviewed_one():
    run("add", "Sunset", "one's", "role", "--topic", "Work life", "--meaning", "=end", "--tone", 4)
    run("mute", "passed away", status=1)
    run("mute", "pass away")
    run("export", "reviewed.csv")
    assert "--overwrite" in run("export", "reviewed.csv", status=1).stderr

    exported = Lexicon.load([Path("reviewed.csv")])

    assert exported.version == LexiconDatabase(Path("deadpan-data/lexicon.db")).lexicon().version
    [tags] = Tagger(exported).tag(["He passed away after they sunsetted his role."])
    assert [tag.phrase for tag in tags] == ["Sunset one's role"]
    assert "revision 3" in run("rollback").stdout
    assert [each["revision"] for each in lines("history")] == [1, 2, 3]
    assert not any(each["muted"] for each in lines("list", "--topic", "death"))


def test_looking_creates_nothing_and_mistakes_are_named():
    assert len(lines("list")) == len(Lexicon.builtin())
    assert lines("trends") == lines("history") == lines("queue") == []
    assert "firing" in run("list", "--topic", "fireing", status=1).stderr
    assert "--data-dir" in run("queue", "--data-dir", "typo", status=1).stderr
    assert "not waiting" in run("accept", "zorp", status=1).stderr
    assert list(Path().iterdir()) == []


def test_a_new_phrase_arrives_is_proposed_accepted_and_then_tagged_with_no_restart(tmp_path):
    feed = tmp_path / "feed.jsonl"
    append(feed, payloads(ordinary()))
    options = "--model", "fast", "--discovery-minutes", 0.01, "--candidates", 2
    daemon = Daemon(tmp_path / "deadpan-data", "run", feed, *options, module="deadpan")

    def tags(post_id):
        append(feed, [{"id": post_id, "text": "My grandpa is zorping of cancer in hospital."}])
        query = "SELECT xphemisms FROM verdicts WHERE id = ?"
        [(found,)] = daemon.until(lambda: daemon.query(query, post_id))
        return {tag["text"]: tag["topic"] for tag in json.loads(found)}

    def until_current():
        version = LexiconDatabase(daemon.folder / "lexicon.db").lexicon().version
        daemon.until(lambda: daemon.metric("lexicon_info", version=version))

    try:
        assert "zorping" not in tags("before")
        append(feed, payloads(say("death", ["zorped", "zorps"], 30)))
        database = LexiconDatabase(daemon.folder / "lexicon.db")
        daemon.until(lambda: database.stats().waiting and "zorp " in run("queue").stdout, 900)
        run("accept", "zorp")
        until_current()
        assert tags("after")["zorping"] == "death"
        run("rollback")
        until_current()
        assert "zorping" not in tags("undone")
        assert daemon.terminate() == 0
    finally:
        daemon.kill()


@pytest.mark.parametrize("where", ["in the archive", "seen by the daemon", "seen by it later"])
def test_erased_posts_are_never_quoted(where):
    coinages = say("death", ["zorped"], 40)
    append(Path("posts.jsonl"), payloads([*ordinary(), *coinages]))
    gone = {post.id for post in coinages[:12]}
    append(Path("gone.jsonl"), [{"id": post_id, "deleted": True} for post_id in gone])

    def daemon():
        flags = ("--model=fast", "--no-follow", "--role=worker", "--role=recorder")
        folder, feed = Path("deadpan-data").absolute(), Path("gone.jsonl").absolute()
        assert Daemon(folder, "run", feed, *flags).wait() == 0

    def quoted(candidates):
        return {example["post_id"] for each in candidates for example in each["examples"]}

    if where == "seen by the daemon":
        daemon()
    files = ["posts.jsonl", *["gone.jsonl"] * (where == "in the archive")]
    found = lines("discover", *files, "--candidates", 1, "--topic", "death", "--queue")
    assert found[0]["phrase"] == "zorped"
    if where == "seen by it later":
        assert quoted(found) & gone
        daemon()
    else:
        assert found[0]["evidence"]["uses"] == 28
    assert not quoted(lines("queue")) & gone


def test_a_wrong_reader_is_refused_before_the_archive_is_read():
    result = run("discover", "missing.jsonl", "--reader", "localhost:8080", status=1)
    assert "--reader takes an address" in result.stderr


def test_a_data_folder_that_a_command_makes_is_as_private_as_the_daemons():
    run("mute", "pass away")
    assert Path("deadpan-data").stat().st_mode & 0o777 == 0o700
