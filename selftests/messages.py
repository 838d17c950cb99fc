"""The message that the plugin would give a test whose checks did not pass."""

import re
from contextlib import contextmanager

import pytest

from fabricbench.report.stored_text import failure_message


@contextmanager
def raises_with_message(kind, pattern):
    with pytest.raises(kind) as raised:
        yield
    message = failure_message(raised.value.record, raised.value.checks, datapath=None)
    assert re.search(pattern, message), message
