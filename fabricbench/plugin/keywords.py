"""The words of -k. A mistyped one beside a good one would leave part of a comparison out."""

import re
from collections.abc import Collection

import pytest
from _pytest.mark import KeywordMatcher

from fabricbench.errors import BadInput


def refuse_idle_words(
    expression: str,
    collected: Collection[pytest.Item],
    matched: Collection[pytest.Item],
    running: Collection[pytest.Item],
) -> None:
    """Of the `collected` tests, -k has `matched` some, and of those some are left `running`."""

    def names(word: str, items: Collection[pytest.Item]) -> bool:
        return any(KeywordMatcher.from_item(item)(word) for item in items)

    for word in sorted(set(re.findall(r"[^\s()]+", expression)) - {"and", "or", "not"}):
        if not names(word, collected):
            raise BadInput(f"-k: {word!r} matches no test")
        if names(word, matched) and not names(word, running):
            raise BadInput(f"-k: {word!r} matches no test that this comparison can run")
