"""The targets that `fabricbench compare` ranks."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from fabricbench.errors import BadInput
from fabricbench.model.options import Options
from fabricbench.model.plan import Candidate
from fabricbench.model.policies import POLICY_KINDS
from fabricbench.plugin.sides import are_copies, read_against
from fabricbench.plugin.target_options import read_target, with_part
from fabricbench.target.capacity import require_room_for_guests

_MOST_CANDIDATES = 16


def read_candidates(options: Options) -> tuple[Candidate, ...]:
    """Return each candidate: the target that the other options give, with one part replaced."""
    part, texts = _read_part_and_values(options.candidate)
    for name in (part, "between", "against", "baseline", "soak"):
        if getattr(options, name):
            raise BadInput(f"compare ranks its candidates against the first: leave out --{name}")
    common = read_target(options, in_guest=part == "kernel" or options.kernel is not None)
    candidates = []
    times_seen = Counter[str]()
    for text in texts:
        times_seen[text] += 1
        name = text if times_seen[text] == 1 else f"{text} ({times_seen[text]})"
        candidates.append(Candidate(name, with_part(options, common, part, text, "compare")))
    # --plan has built and unpacked nothing, so it has no programs to look into.
    if part not in ("tune", *POLICY_KINDS) and not options.plan:
        _refuse_copies(candidates)
    if candidates[0].target.kernel:
        require_room_for_guests(len(candidates))
    return tuple(candidates)


def _read_part_and_values(texts: Sequence[str]) -> tuple[str, list[str]]:
    """Read each KEY=VALUE, and return the key that they all share, and the values."""
    pairs: list[tuple[str, str]] = []
    for text in texts:
        pairs += read_against([text]).items() or [("tune", "none")]  # `self` has no key
    if not 2 <= len(pairs) <= _MOST_CANDIDATES:
        raise BadInput(f"compare takes 2 to {_MOST_CANDIDATES} candidates, and not {len(pairs)}")
    parts = {part for part, _ in pairs}
    if len(parts) > 1:
        raise BadInput(
            "compare takes one kind of candidate: tune scripts, kernels, OVS prefixes, or policy "
            "files of one kind"
        )
    return parts.pop(), [value for _, value in pairs]


def _refuse_copies(candidates: Sequence[Candidate]) -> None:
    for first, second in combinations(candidates, 2):
        if are_copies(first.target, second.target):
            raise BadInput(
                f"compare: {first.name} and {second.name} hold the same programs: leave one out"
            )
