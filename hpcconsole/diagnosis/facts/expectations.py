"""What a benchmark should reach, by the facts of the nodes that it ran on."""

from collections.abc import Mapping, Sequence

from hpcconsole.diagnosis.evidence import Expected, Trial
from hpcconsole.diagnosis.facts.amounts import amount_in
from hpcconsole.readers.facts import Facts, label_of, split_label

OWN_PROBE = "mpi.pair"
_STREAMING = ("osu_bw", "osu_bibw", OWN_PROBE)
_LARGE_MESSAGE = 1 << 20
_MB_IN_A_GBIT = 125
# Sound pairs reach over 90% of the rate. A slot that is a generation behind its adapter, such as
# PCIe 3.0 x16 (126 Gb/s) under a 200 Gb/s port, leaves about half, and may have been bought so.
_LEAST_SHARE = 0.35


def port_rate(facts: Facts) -> float | None:
    """In Gb/s, of its slowest InfiniBand port that is up. Ethernet may not be meant for MPI."""
    values = facts.values()
    rates = []
    for label, value in values.items():
        name, port = split_label(label)
        if name == "port_rate" and values.get(label_of("port_layer", port)) == "InfiniBand":
            amount = amount_in(value)
            if amount and amount.unit == "b/s":
                rates.append(amount.number / 1e9)
    return min(filter(None, rates), default=None)


def mpi_bandwidth(
    trial: Trial, benchmark: str, rates: Mapping[str, float | None]
) -> Sequence[Expected]:
    """For large messages between the memories of two nodes."""
    ends = [rates.get(node) for node in trial.nodes]
    if benchmark not in _STREAMING or len(ends) != 2 or None in ends:
        return ()
    line_rate = min(filter(None, ends)) * _MB_IN_A_GBIT
    return [
        Expected(series.metric, line_rate, 1 - _LEAST_SHARE, series.series)
        for series in trial.metrics
        if series.unit == "MB/s" and max(series.sizes, default=0) >= _LARGE_MESSAGE
    ]
