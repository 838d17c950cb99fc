"""A bisection over commits, with real builds and traffic."""

import json

from selftests.repository import Repo


def test_it_finds_the_commit_among_16_skips_a_broken_one_and_builds_once(suite, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(suite.folder / "a cache"))
    repo, commits = Repo(suite.folder), {}
    for number in range(1, 17):
        (repo.path / "broken").unlink(missing_ok=True)
        if number == 8:
            repo.write("broken")
        if number == 11:
            repo.slow_down()
        commits[number] = repo.commit(f"Change {number}")
    selection = "-kovs_chain", "--bridges=1", "--directions=forward", "--ip=4", "--tolerance=80%"
    options = *repo.options, *selection, "--metrics=tcp,idle_cpu", "--ovs-revisions=main~16..main"
    for folder in ("first", "second"):
        before = len(repo.builds)
        done = suite.call("bisect", *options, f"--results={folder}")
        found = f'First slow: {commits[11][:12]} ("Change 11"), confirmed'
        assert (done.returncode, found in done.stdout) == (0, True), done.stdout
    assert "expected a miracle" in done.stdout
    assert "Inferred: " in done.stdout.partition("First slow")[2]
    assert repo.builds[before:] == ["root Change 8"]
    steps = (
        json.loads((suite.folder / f"second/step-{n}/results.json").read_text()) for n in (1, 3)
    )
    metrics = [{each["metric"] for each in step["checks"]} for step in steps]
    assert ("idle_cpu" in metrics[0], metrics[1]) == (True, {"tcp"})


def test_it_leaves_a_checkout_clean_and_stores_no_password(suite, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(suite.folder / "a cache"))
    repo = Repo(suite.folder)
    repo.slow_down_with_passwords()
    suite.folder = repo.path
    done = suite.call("bisect", "--ovs-revisions=HEAD~..HEAD")
    assert (done.returncode, repo.git("status", "--porcelain")) == (0, ""), done.stdout
    files = [file for file in (repo.path / "results").rglob("*") if file.is_file()]
    assert "step-1.log" in {file.name for file in files}
    assert [file for file in files if "hunter2" in file.read_text()] == []
