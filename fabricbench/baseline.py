"""Compare a fabric with stored runs. They are not paired, so drift between runs sets the interval."""

import math
import statistics
from functools import partial
from pathlib import Path

from fabricbench import reasons, wording
from fabricbench.bench import Fabric, Question, mean_counts
from fabricbench.errors import BadInput, ClaimFailed
from fabricbench.metrics import Load, Metric
from fabricbench.results import SUBJECT, Check, Measurement, Results


def compare_with_baselines(fabric: Fabric, loads: list[Load]) -> list[Check]:
    raise NotImplementedError


def load_baselines(paths, site):
    return {}
