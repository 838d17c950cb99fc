"""Put the findings in order, and infer the likely cause from how they agree."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fabricbench.diagnosis import topics
from fabricbench.diagnosis.finding import Finding
from fabricbench.model.causes import (
    Cause,
    ChangedFact,
    ChangedSetting,
    ChangedValue,
    Measured,
    MeasuredCause,
    Observed,
    Sent,
    SettingCause,
    TrafficCheck,
    UnlocatedCause,
)
from fabricbench.model.evidence import Kind
from fabricbench.model.topics import Topic
from fabricbench.registry.catalog import KNOWN_METRICS, WORKLOAD_OF_METRIC

# The weight of a changed setting, before anything else is known of it.
_WEIGHTS: dict[Kind, float] = {
    "qdisc": 6.5,
    "meter": 6.5,
    "rule": 6.2,
    "flow": 6.2,
    "cni": 6,
    "offload": 5.8,
    "link": 5.6,
    "route": 5.6,
    "ovs": 5.6,
    "sysctl": 5.4,
    "other": 5.4,
    "program": 5.2,
    "port": 4.5,
    "chain": 1.5,
    "kernel": 1,
}
# What is added to that weight.
_IF_IT_DROPS_PACKETS = 6
_IF_MEASUREMENTS_AGREE = 4
_IF_IT_FITS_THE_TRAFFIC = 2
_IF_TRAFFIC_HITS_IT = 0.5
_IF_FOR_ANOTHER_PROTOCOL = -4
_IF_A_DEFAULT = -4.5  # two versions differ in many defaults that nobody chose

_WEIGHT_OF_A_VERSION = 3
_LEAST_WEIGHT_OF_A_CAUSE = 3.5


@dataclass(frozen=True)
class _Suspect:
    """A changed setting, with what speaks for it as the cause and how much that weighs."""

    cause: SettingCause
    weight: float


def rank(
    versions: Sequence[ChangedFact],
    settings: Sequence[ChangedSetting],
    measured: Sequence[Finding],
    failed: Collection[Sent],
    are_defaults: bool,
) -> tuple[Cause, list[Observed]]:
    """Return the likely cause, and all that was observed with the most telling first.

    `measured` comes from the profiles and counters, and `failed` is the traffic that failed.
    `are_defaults` says that nobody chose the changed settings: they came with the versions.
    """
    measured = sorted(measured, key=lambda finding: -finding.weight)
    pointers = _pointers_among(measured)
    suspects = [_weigh(setting, pointers, failed, are_defaults) for setting in settings]
    suspects.sort(key=lambda suspect: -suspect.weight)
    cause, chief_evidence = _infer(tuple(versions), suspects, pointers)

    findings = [Finding(suspect.cause.setting, suspect.weight) for suspect in suspects]
    findings += measured
    findings += [Finding(version, _WEIGHT_OF_A_VERSION) for version in versions]
    findings.sort(key=lambda finding: (finding.observed is not chief_evidence, -finding.weight))
    return cause, [finding.observed for finding in findings]


def _pointers_among(measured: Sequence[Finding]) -> list[Finding]:
    """Return the findings that point somewhere and are weighty enough, the broad ones last."""
    pointers = [
        finding
        for finding in measured
        if finding.topic and finding.weight >= _LEAST_WEIGHT_OF_A_CAUSE
    ]
    return sorted(pointers, key=lambda pointer: pointer.topic in topics.BROAD)


def _infer(
    versions: tuple[ChangedFact, ...], suspects: Sequence[_Suspect], pointers: Sequence[Finding]
) -> tuple[Cause, Observed | None]:
    """Return the likely cause, and the observation on which it chiefly rests."""
    if suspects and suspects[0].weight >= _LEAST_WEIGHT_OF_A_CAUSE:
        suspect = suspects[0]
        # A new version can be slower by itself, so a weightier measurement then goes first.
        is_outweighed = versions and pointers and pointers[0].weight > suspect.weight
        if not is_outweighed:
            is_alone = len(suspects) == 1 and not versions
            return replace(suspect.cause, is_only_difference=is_alone), suspect.cause.setting
    if pointers:
        pointer = pointers[0]
        assert pointer.topic
        return MeasuredCause(pointer.topic, versions), pointer.observed
    return UnlocatedCause(versions), None


def _weigh(
    setting: ChangedSetting, pointers: Sequence[Finding], failed: Collection[Sent], is_default: bool
) -> _Suspect:
    """Return what speaks for a changed setting as the cause, and its weight."""
    related_topics = topics.of_setting(setting)
    cause = SettingCause(
        setting,
        drops_packets=any(entry.drops or entry.is_full for entry in setting.added),
        # The options and modules of two kernels bear on nearly every topic.
        measured_topic=None if setting.kind == "kernel" else _agreement(related_topics, pointers),
        fits_failed_traffic=not is_default and _is_felt(related_topics, failed),
    )
    weight = _WEIGHTS[setting.kind]
    if is_default:
        weight += _IF_A_DEFAULT
    if cause.drops_packets:
        weight += _IF_IT_DROPS_PACKETS
    if cause.measured_topic:
        weight += _IF_MEASUREMENTS_AGREE / 2 if is_default else _IF_MEASUREMENTS_AGREE
    if cause.fits_failed_traffic:
        weight += _IF_IT_FITS_THE_TRAFFIC
    if any(entry.hits for entry in setting.added):
        weight += _IF_TRAFFIC_HITS_IT
    if _is_for_another_protocol(setting, failed):
        weight += _IF_FOR_ANOTHER_PROTOCOL
    return _Suspect(cause, weight)


def _agreement(related_topics: Collection[Topic], pointers: Sequence[Finding]) -> Topic | None:
    """Return the first topic that the measurements point to, of those that a setting bears on."""
    for pointer in pointers:
        if isinstance(pointer.topic, Topic) and pointer.topic in related_topics:
            return pointer.topic
    return None


def _is_felt(related_topics: Collection[Topic], failed: Collection[Sent]) -> bool:
    """Tell whether any traffic that failed is of the kind to feel one of the topics."""
    return any(topics.is_felt_by(topic, sent) for topic in related_topics for sent in failed)


def _is_for_another_protocol(setting: ChangedSetting, failed: Collection[Sent]) -> bool:
    """Tell whether a sysctl or an offload is for TCP, UDP or IPv6, and no such traffic failed."""
    if not failed or setting.kind not in ("sysctl", "offload"):
        return False
    change = setting.changes[0]
    assert isinstance(change, ChangedValue)
    measured = [sent for sent in failed if isinstance(sent, Measured)]
    has_tcp_failed = TrafficCheck() in failed
    has_udp_failed = False
    for sent in measured:
        workload = WORKLOAD_OF_METRIC.get(sent.metric)
        if sent.metric not in KNOWN_METRICS:  # a suite's own probe may send either
            has_tcp_failed = has_udp_failed = True
        elif workload and workload.traffic:
            has_tcp_failed |= workload.traffic.is_tcp
            has_udp_failed |= workload.traffic.is_udp

    if re.search(r"\btcp_", change.key) and not has_tcp_failed:
        return True
    if re.search(r"\budp_|udp-", change.key) and not has_udp_failed:
        return True
    has_ipv6_failed = any(sent.ip == 6 for sent in measured)
    return bool(re.search(r"\bipv?6\b", change.key)) and not has_ipv6_failed
