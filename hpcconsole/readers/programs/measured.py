"""Gathers a benchmark's figures into series."""

from hpcconsole.readers.metrics import MOST_VALUES, Series, step_of


class Measured:
    """Outputs that pdsh or the like has interleaved get a series each."""

    def __init__(self) -> None:
        self.source = ""
        """Of the line that is being read."""
        self.void = ""
        """Set it to void all figures, earlier ones too, as `Series.void` does."""
        self._found: dict[tuple[str, str, str, str], Series] = {}
        self._count = 0

    def add(
        self,
        metric: str,
        printed: str | float,
        unit: str,
        *,
        better: str = "higher",
        device: str = "",
        variant: str = "",
        size: int | None = None,
        scale: float = 1,
        void: str = "",
    ) -> None:
        """`variant` tells apart tables or jobs, and is shown only if the output has several.

        `scale` takes the printed number to `unit`. One `void` value voids its series.
        """
        self._count += 1
        if self._count > MOST_VALUES:
            return
        key = (self.source, device, variant, metric)
        if key not in self._found:
            step = step_of(printed) * scale if isinstance(printed, str) else 0
            self._found[key] = Series.of(metric, [], unit=unit, better=better, step=step)
        series = self._found[key]
        if void and not series.void:
            series = self._found[key] = series._replace(void=void)
        if series.values and bool(series.sizes) != (size is not None):
            return
        series.values.append(float(f"{float(printed) * scale:.15g}"))
        if size is not None:
            series.sizes.append(size)

    def series(self) -> list[Series]:
        several_sources = len({source for source, _, _, _ in self._found}) > 1
        several_variants = len({variant for _, _, variant, _ in self._found}) > 1
        named = []
        for (source, device, variant, _), series in self._found.items():
            words = [source if several_sources else "", device, variant if several_variants else ""]
            name = " ".join(filter(None, words))
            void, dropped = series.void or self.void, max(0, self._count - MOST_VALUES)
            named.append(series._replace(series=name, void=void, dropped=dropped))
        return named
