"""What a reader must be told under a table, to take its figures for what they are."""

from collections.abc import Iterable, Iterator, Sequence

from fabricbench.model.results import Check, Measurement, RankedRow, Ranking, Results

QUIET = (
    "A quiet flow is held back so that it shows what a byte or a packet costs. Its rate is not "
    "the fabric's throughput."
)
ASSUMED = "An assumed spread is what such figures usually vary by: these samples cannot show it."
_RANKING = (
    "Each ratio is a speed over that of the candidate whose figure is shown, and its spread is "
    "measured. Faster and slower are real; a bare ratio is within the tolerance."
)


def of_checks(checks: Sequence[Check], results: Results) -> tuple[str, ...]:
    tests = {each.test for each in checks}
    behind = (each for each in results.measurements if each.test in tests)
    assumed = [ASSUMED] * any(each.spread == "assumed" for each in checks)
    return (*_legends(behind, results), *_of_forms(checks), *assumed)


def of_measurements(results: Results) -> tuple[str, ...]:
    return (*_legends(results.measurements, results), *_of_forms(results.measurements))


def of_ranking(ranking: Ranking) -> tuple[str, ...]:
    return (_RANKING, *_of_forms(ranking.rows))


def _of_forms(figures: Iterable[Check | Measurement | RankedRow]) -> Iterator[str]:
    if any(each.form == "quiet" for each in figures):
        yield QUIET


def _legends(measurements: Iterable[Measurement], results: Results) -> Iterable[str]:
    drawings = (results.fabrics.get(each.topology) for each in measurements)
    return dict.fromkeys(each.legend for each in drawings if each and each.legend)
