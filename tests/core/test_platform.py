import subprocess
import sys

WITHOUT_FCNTL = """
import sys, deadpan.cli
sys.modules["fcntl"] = None
deadpan.cli.main()
"""


def test_a_system_without_file_locks_is_told_what_to_use(save):
    path = save({"id": "1", "text": "Hello"})
    command = [sys.executable, "-c", WITHOUT_FCNTL, "replay", "--model", "fast", path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: This command does not run on Windows.")
