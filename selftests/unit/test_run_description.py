"""What commands and project files make of their arguments."""

import pytest

from fabricbench.cli import gate
from fabricbench.errors import BadInput
from fabricbench.model.options import OPTIONS, Options
from fabricbench.model.run_description import FABRICBENCH_RUN, RunDescription


def described(*words):
    return RunDescription.from_words(FABRICBENCH_RUN, words)


@pytest.fixture
def project_file(tmp_path, monkeypatch):
    """The file at the top of a repository, in which the command is typed one folder down."""
    (tmp_path / ".git").mkdir()
    (tmp_path / "lib").mkdir()
    monkeypatch.chdir(tmp_path / "lib")
    return tmp_path / "fabricbench.toml"


def test_other_arguments_pass_through_untouched_and_in_order():
    others = ("-vk", "a and b", "--bridges", "1", "perf/", "-pno:x", "--tun=1", "--", "--gate")
    run = described(*others[:3], others[3], "--tune", "a b.sh", *others[4:])
    assert (run.pytest_arguments, run.options) == (others, Options(tune="a b.sh"))


def test_lists_add_up_and_a_second_target_is_refused():
    run = described("--metrics=tcp", "--metrics", "udp", "--tolerance=5%", "--tolerance=9%")
    assert run.options == Options(metrics="tcp;udp", tolerance="9%")
    with pytest.raises(BadInput, match="--tune is given 2 times, and takes one: call them"):
        described("--tune=a", "--tune=b")


def test_every_option_survives_json_and_being_typed_again():
    words = [
        option.flag if option.kind == "switch" else f"{option.flag}=-é {name}"
        for name, option in OPTIONS.items()
    ]
    run = described("-k", "x", *words)
    assert run.options.given.keys() == OPTIONS.keys()
    assert RunDescription.from_json(run.as_json()) == run
    assert described(*run.words) == run


def test_a_stored_command_can_lose_our_options_and_a_suites_in_either_spelling():
    stored = ["pytest", "--delay", "20ms", "--soak", "1m", "--flows=9", "--loss=1", "--gate"]
    run = RunDescription.from_command(stored).without("--delay", "--soak", "--loss")
    assert (run.program, run.words) == (("pytest",), ["--flows=9", "--gate"])


def test_flags_win_over_a_projects_defaults_whose_paths_start_at_the_file(project_file):
    project_file.with_name("my.sh").touch()
    project_file.write_text(
        'tune = "my.sh"\nmetrics = ["tcp", "udp"]\nk = "x"\nip = 4\nflows = 9\nbridges = [1, 2]'
    )
    run = gate.describe(["--ip", "6", "--flows", "7"])
    assert run.options == Options(
        tune=str(project_file.with_name("my.sh")),
        metrics="tcp,udp",
        ip="6",
        against=("tune=none",),
        gate=True,
    )
    assert (run.pytest_arguments, run.default_keyword) == (("--bridges=1,2", "--flows", "7"), "x")
    assert set(run.flags_from_project) == {"--tune", "--metrics", "--bridges"}


def test_an_unknown_key_is_named(project_file):
    project_file.write_text('tolerence = "5%"')
    with pytest.raises(BadInput, match="no key 'tolerence'; is it tolerance"):
        gate.describe([])


def test_a_typed_change_gets_its_old_side_beside_the_files(project_file):
    project_file.write_text('ovs = "git:."\nagainst.ovs = "git:main"')
    assert gate.describe(["--tune=x"]).options.against == ("ovs=git:main", "tune=none")
