"""The kinds of change that a run can judge."""

from typing import Literal

ChangeKind = Literal["ovs", "ovn", "kernel", "tune"]
"""A change to anything but those three programs, such as a CNI file or VPP, counts as "tune"."""

CHANGE_KINDS: tuple[ChangeKind, ...] = ("ovs", "ovn", "kernel", "tune")
ANY_CHANGE: frozenset[ChangeKind] = frozenset(CHANGE_KINDS)
"""What a run assumes when it cannot know what has changed."""
