import subprocess
import sys

from tests.support.manifests import run


def test_version_and_help(capsys):
    assert run(capsys, "--version")[1].startswith("kubestow ")
    status, out, _ = run(capsys, "--help")
    assert status == 0 and "plan" in out


def test_an_unknown_command_or_flag_exits_with_2(capsys):
    assert run(capsys, "plna")[0] == run(capsys, "plan", "--nonsense")[0] == 2


def test_a_flag_can_come_from_the_environment_and_the_flag_wins(capsys, monkeypatch):
    monkeypatch.setenv("KUBESTOW_CATALOG", "from-the-environment.csv")
    assert "from-the-environment.csv" in run(capsys, "plan", "-f", "x")[2]
    assert "from-the-flag.csv" in run(capsys, "plan", "-f", "x", "--catalog", "from-the-flag.csv")[2]


def test_an_error_is_one_line_without_control_characters(capsys):
    assert run(capsys, "plan", "-f", "a\x1b[2J") == (2, "", "error: a\\x1b[2J: No such file or directory\n")


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "kubestow", "plan", "--help"]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "typer" in imported
    assert not imported & {"ortools", "boto3", "kubernetes", "numpy"}
