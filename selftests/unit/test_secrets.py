"""Secrets are hidden however they are written, and nothing else is."""

import pytest

from fabricbench.model.secrets import redacted_command, redacted_prose, without_secrets_of
from fabricbench.model.text import redacted
from fabricbench.plugin.option_values import read_labels


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASS=hunter2",
        "PGPASSWORD='a hunter2'",
        "dbPass=hunter2",
        "MYSQL_PWD=hunter2",
        "SECRET_KEY_BASE=hunter2",
        "DEPLOY_KEY=hunter2",
        "passphrase: hunter2",
        '{"password": "a hunter2"}',
        "./b.sh --password hunter2",
        './b.sh --db-pass "a hunter2"',
        "sshpass -p hunter2 ssh lab",
        "Authorization: Basic hunter2",
        "ssh://u:hunter2@h",
        "docker://u:hunter2@h",
        "https://u:a/b@hunter2@h/x",
        "https://:hunter2@h",
        "u:hunter2@h:/srv",
    ],
)
def test_a_secret_is_hidden_in_output_labels_and_commands(text):
    assert "hunter2" not in redacted(text)
    assert "hunter2" not in read_labels("--label", [f"note={text}"])["note"]
    assert "hunter2" not in redacted_prose(text)
    assert "hunter2" not in str(redacted_command([f"--build={text}", "--label", f"a={text}"]))


@pytest.mark.parametrize(
    "text",
    [
        "PASS: no slower",
        "bypass=1 OLDPWD=/root options:key=flow",
        "--between=ssh://a:22,ssh://root@b",
        "--against=ovs=git:main@{1}",
        "ip,nw_src=10.0.0.1 actions=output:2",
        "docker://web@sha256:0123 debian:12@sha256:0123",
        "--build=make -j8 'CFLAGS=-O2 -g'",
        "Pass the flags to the second pass",
    ],
)
def test_other_text_is_kept(text):
    assert redacted(text) == text
    assert redacted_prose(text) == text
    assert redacted_command([text]) == [text]


@pytest.mark.parametrize("key", ["DB_PASS", "db.password", "pw", "deploy-key", "Token"])
def test_a_label_that_is_named_as_a_secret_is_hidden_whole(key):
    assert read_labels("--label", [f"{key}=a, b; c"]) == {key: "***"}


@pytest.mark.parametrize(
    "arguments",
    [["-p", "hunter2"], ["--user", "me:hunter2"], ["PASS=a hunter2"], ["https://me:hunter2@h"]],
)
def test_what_a_build_was_given_is_hidden_where_its_log_repeats_it(arguments):
    assert "hunter2" not in without_secrets_of(["./b.sh", *arguments], "tried a hunter2 twice")


def test_a_commit_subject_that_speaks_of_a_password_is_hidden_whole():
    assert redacted_prose("hunter2 is the lab's new password") == "***"
