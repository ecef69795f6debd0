import json
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
FOLDERS = ("deadpan", "models", "streams", "lexicon_updater")


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the committed tree, as `pip install git+...` builds it."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}", cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_under_one_name(wheel):
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", *FOLDERS, cwd=ROOT).split()
    expected = {
        name if name.startswith("deadpan/") else f"deadpan/{name}"
        for name in committed
        if not (ROOT / name).is_symlink()
    }
    files = [file for file in zipfile.ZipFile(wheel).infolist() if "dist-info" not in file.filename]
    assert {file.filename for file in files} == expected
    assert wheel.stat().st_size < 150_000_000
    assert max(file.file_size for file in files) < 50_000_000


def test_a_fresh_install_replays_without_torch(wheel, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / "bin"
    run(scripts / "pip", "install", "--no-compile", wheel, cwd=tmp_path)
    (tmp_path / "posts.jsonl").write_text('{"id": "1", "text": "Forty staff were let go today."}')
    verdict = json.loads(run(scripts / "deadpan", "replay", "posts.jsonl", cwd=tmp_path))
    assert 0 < verdict["sarcasm"]["score"] < 1
    assert [tag["topic"] for tag in verdict["xphemisms"]] == ["firing"]
    codecs = "import kafka.codec as c; assert c.has_zstd() and c.has_lz4() and c.has_snappy()"
    run(scripts / "python", "-c", codecs, cwd=tmp_path)
    assert "torch==" not in run(scripts / "pip", "freeze", cwd=tmp_path)
