"""Follows each figure through the rounds. The more rounds there are, the more each mean holds."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from msgspec.structs import replace

from hpcconsole.diagnosis.burn_in.ledger import Track
from hpcconsole.readers.metrics import Series

COLD_ROUNDS = 3
_MOST_TRACKS = 256  # of one case
_MEANS_IN_ALL = 200_000
_FEWEST_MEANS, _MOST_MEANS = 16, 128


def most_means(tracks: int) -> int:
    """For each of so many tracks."""
    return max(_FEWEST_MEANS, min(_MOST_MEANS, _MEANS_IN_ALL // max(tracks, 1)))


def extended(tracks: Sequence[Track], metrics: Sequence[Series], place: int) -> tuple[Track, ...]:
    """With a round's figures added to the means at that place."""
    known = {(track.metric, track.series): track for track in tracks}
    for series in metrics:
        key = (series.metric, series.series)
        if series.void or not series.values or (key not in known and len(known) >= _MOST_TRACKS):
            continue
        track = known.get(key) or _new(series)
        values = [v for size, v in series.points() if size == track.size and math.isfinite(v)]
        if values:
            known[key] = _with_value(track, median(values), place)
    return tuple(known.values())


def _new(series: Series) -> Track:
    """A curve is followed where it tells most: a rate at its largest size, else at its smallest."""
    size = None
    if series.sizes:
        size = max(series.sizes) if series.better == "higher" else min(series.sizes)
    return Track(series.metric, series.series, series.unit, series.better, size)


def _with_value(track: Track, value: float, place: int) -> Track:
    means = [*track.means, *[None] * (place + 1 - len(track.means))]
    before = means[place]
    weight = 1 if before is None else track.weight + 1
    means[place] = value if before is None else _short(before + (value - before) / weight)
    jitter = track.jitter
    if track.count and (scale := max(abs(value), abs(track.latest))):
        jitter += (abs(value - track.latest) / scale - jitter) / track.count
    return replace(
        track,
        count=track.count + 1,
        first=(*track.first, value)[:COLD_ROUNDS],
        means=tuple(means),
        weight=weight,
        latest=value,
        jitter=_short(jitter),
    )


def coarser(track: Track, stretch: int) -> Track:
    """With half as many means. Each stood for `stretch` rounds."""
    means = []
    for start in range(0, len(track.means), 2):
        pair = [mean for mean in track.means[start : start + 2] if mean is not None]
        means.append(_short(fmean(pair)) if pair else None)
    weight = track.weight if len(track.means) % 2 else track.weight + stretch
    return replace(track, means=tuple(means), weight=weight)


def stretches(track: Track, stretch: int, rounds: int) -> Iterator[tuple[int, int, float]]:
    """The first round, the last round and the mean of each stretch that has one."""
    for place, mean in enumerate(track.means):
        if mean is not None:
            yield place * stretch + 1, min((place + 1) * stretch, rounds), mean


def _short(value: float) -> float:
    return float(f"{value:.8g}")
