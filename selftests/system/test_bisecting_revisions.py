"""A bisection over commits, with real builds and traffic."""

import json

from selftests.common_options import ONE_WAY
from selftests.repository import Repo


def metrics_of_step(folder, number):
    results = json.loads((folder / f"step-{number}/results.json").read_text())
    return {check["metric"] for check in results["checks"]}


def test_bisect_finds_the_commit_among_16_skips_a_broken_one_and_builds_once(suite, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(suite.folder / "a cache"))
    repo = Repo(suite.folder)
    commits = {}
    for number in range(1, 17):
        (repo.path / "broken").unlink(missing_ok=True)
        if number == 8:
            repo.write("broken")
        if number == 11:
            repo.slow_down()
        commits[number] = repo.commit(f"Change {number}")
    selection = "-kovs_chain", "--bridges=1", *ONE_WAY, "--metrics=tcp,idle_cpu"
    options = *repo.options, *selection, "--tolerance=80%", "--ovs-revisions=main~16..main"
    verdict = f'First slow: {commits[11][:12]} ("Change 11"), confirmed'

    for folder in ("first", "second"):
        earlier_builds = len(repo.builds)
        done = suite.call("bisect", *options, f"--results={folder}")
        assert done.returncode == 0, done.stdout
        assert verdict in done.stdout
    assert "expected a miracle" in done.stdout
    assert "Inferred: " in done.stdout.partition("First slow")[2]
    # The second bisection builds only the commit whose build had failed.
    assert repo.builds[earlier_builds:] == ["root Change 8"]
    # Once the ends have shown what is slower, the later steps measure only that.
    assert "idle_cpu" in metrics_of_step(suite.folder / "second", 1)
    assert metrics_of_step(suite.folder / "second", 3) == {"tcp"}


def test_bisect_leaves_a_checkout_clean_and_stores_no_password(suite, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(suite.folder / "a cache"))
    repo = Repo(suite.folder)
    repo.slow_down_with_passwords()
    suite.folder = repo.path
    done = suite.call("bisect", "--ovs-revisions=HEAD~..HEAD")
    assert (done.returncode, repo.git("status", "--porcelain")) == (0, ""), done.stdout
    files = [file for file in (repo.path / "results").rglob("*") if file.is_file()]
    assert "step-1.log" in {file.name for file in files}
    assert [file for file in files if "hunter2" in file.read_text()] == []
