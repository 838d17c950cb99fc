"""Compare what the two sides make of one script."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fabricbench.claims.hidden_leaks import hidden_leak
from fabricbench.claims.suspects import confirmed
from fabricbench.model.findings import Difference, Finding, LeftOut, WhyLeftOut
from fabricbench.model.scripts import Command, Script, Transcript
from fabricbench.sampling.script_pair import ScriptPair, Transcripts
from fabricbench.walks import shell
from fabricbench.walks.detectors import Key, figures_of, worse_keys
from fabricbench.walks.traces import Trace

_MOST_SUSPECTS_OF_A_DETECTOR = 3
_MOST_SIFTINGS = 3
_MOST_RUNS = 12
_MOST_HANGS = 2  # each costs the whole timeout


@dataclass(frozen=True)
class Outcome:
    """What came of one script."""

    steps_compared: int = 0
    steps_left_out: int = 0
    finding: Finding | None = None
    differences: list[Difference] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def compare_script(pair: ScriptPair, whole: Script) -> Outcome:
    """Run a script on both sides, and return its gravest finding if it has any.

    Steps that only one side takes, or that break the old side, are cut out, and it is run again.
    """
    script, runs, hangs = whole, 0, 0
    left_out: list[LeftOut] = []
    while runs < _MOST_RUNS and hangs <= _MOST_HANGS:
        transcripts = pair.run(script)
        runs += 1
        hangs += transcripts.has_hung
        if unwanted := _not_comparable(pair, script, transcripts, left_out):
            script = script.keeping(set(range(len(script.work))) - unwanted)
        elif not transcripts.old.breakdown:
            finding = _gravest_finding(pair, script, transcripts)
            breakdown = transcripts.new.breakdown
            if breakdown and not finding:  # the script's other figures have yet to be compared
                left_out.append(LeftOut(f"{script.name}: {breakdown.symptom}", "by_chance"))
            else:
                cut = len(whole.work) - len(script.work)
                differences = list(_differences(script, transcripts))
                return Outcome(len(script.work), cut, finding, differences, left_out)
    left_out.append(LeftOut(f"all of {whole.name}", "breaks_old"))
    return Outcome(steps_left_out=len(whole.work), left_out=left_out)


def _not_comparable(
    pair: ScriptPair, script: Script, transcripts: Transcripts, left_out: list[LeftOut]
) -> set[int]:
    """Return the positions of the steps to cut out, and add those to `left_out`."""
    if transcripts.old.breakdown and script.work:
        culprits = _breaking_the_old_side(pair, script, transcripts.old)
        is_the_first = all(earlier.reason != "breaks_old" for earlier in left_out)
        step = script.work[culprits[0]]
        # A step that waits in vain is seldom the cause, and a second hang would cost as much.
        is_the_cause = len(culprits) == 1 and not transcripts.old.breakdown.is_hang
        if is_the_first and is_the_cause and isinstance(step, Command):
            left_out.append(LeftOut(shell.as_typed(step), "breaks_old"))
            return set(culprits)
        # If one step was not enough, others of its part most likely meet the same fault.
        what = f'the part "{step.part}" of {script.name}' if step.part else shell.as_typed(step)
        left_out.append(LeftOut(what, "breaks_old"))
        return _with_its_part(script, culprits[0])
    if transcripts.new.breakdown:  # a dying daemon refuses what it would otherwise take
        return set()
    one_sided = dict(_one_sided(script, transcripts))
    left_out += one_sided.values()
    return set(one_sided)


def _gravest_finding(pair: ScriptPair, script: Script, transcripts: Transcripts) -> Finding | None:
    for key in _suspects(pair, script, transcripts):
        if finding := confirmed(pair, script, key, transcripts):
            return finding
    return hidden_leak(pair, script, transcripts)


def _one_sided(script: Script, transcripts: Transcripts) -> Iterator[tuple[int, LeftOut]]:
    answers = zip(script.work, transcripts.new.answers, transcripts.old.answers, strict=False)
    for position, (step, new, old) in enumerate(answers):
        if new.is_accepted != old.is_accepted:
            reason: WhyLeftOut = "only_new" if new.is_accepted else "only_old"
            yield position, LeftOut(shell.as_typed(step), reason)


def _breaking_the_old_side(pair: ScriptPair, script: Script, old: Transcript) -> range:
    """Return the position of the step that breaks the old side, or those of some of its part."""
    assert old.breakdown
    last = len(script.work) - 1
    met_at = last if old.broken_at is None else min(old.broken_at, last)
    if old.breakdown.is_hang and old.broken_at is not None:
        return range(met_at, met_at + 1)
    # Most often a daemon is killed by the step that finds it dead, or by one shortly before.
    likely = [met_at, met_at + 1, met_at - 1, min(_with_its_part(script, met_at))]
    holds, breaks = 0, last + 1
    while breaks - holds > 1:
        untried = [count for count in likely if holds < count < breaks]
        if not untried and _with_its_part(script, holds).issuperset(range(holds, breaks)):
            break
        count = untried[0] if untried else (holds + breaks) // 2
        if pair.run(script.keeping(range(count))).old.breakdown:
            breaks = count
        else:
            holds = count
    return range(holds, breaks)


def _with_its_part(script: Script, position: int) -> set[int]:
    part = script.work[position].part
    return {position, *(at for at, step in enumerate(script.work) if part and step.part == part)}


def _suspects(pair: ScriptPair, script: Script, transcripts: Transcripts) -> Iterator[Key]:
    """Yield the figures that look worse, the gravest first, and only a few of each detector."""
    keys = _looking_worse(script, transcripts)
    # Noisy figures must not take the places of one that is worse every time.
    for _ in range(_MOST_SIFTINGS):
        if len(keys) <= _MOST_SUSPECTS_OF_A_DETECTOR:
            break
        again = pair.run(script)
        if not (again.new.breakdown or again.old.breakdown):
            still_worse = set(_looking_worse(script, again))
            if still_worse.issuperset(keys):
                break
            keys = [key for key in keys if key in still_worse]
    for detector in dict.fromkeys(key.detector for key in keys):
        yield from [key for key in keys if key.detector == detector][:_MOST_SUSPECTS_OF_A_DETECTOR]


def _looking_worse(script: Script, transcripts: Transcripts) -> list[Key]:
    return worse_keys(figures_of(script, transcripts.new), figures_of(script, transcripts.old))


def _differences(script: Script, transcripts: Transcripts) -> Iterator[Difference]:
    """Yield the packets whose traces differ."""
    answers = zip(script.work, transcripts.new.answers, transcripts.old.answers, strict=False)
    for step, new_answer, old_answer in answers:
        if isinstance(step, Command) and step.is_trace and new_answer != old_answer:
            new, old = Trace.read(new_answer.text), Trace.read(old_answer.text)
            if new.megaflows != old.megaflows:
                yield Difference(step.packet, "; ".join(new.megaflows), "; ".join(old.megaflows))
            elif new.unordered_actions != old.unordered_actions:
                yield Difference(step.packet, "; ".join(new.actions), "; ".join(old.actions))
