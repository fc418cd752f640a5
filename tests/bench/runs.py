"""Repeated measurements, and the ratios between them."""

import statistics
from collections.abc import Callable

from lab import say


class Runs:
    def __init__(self, *pairs: tuple[str, str]) -> None:
        self.pairs = pairs
        self.values: dict[str, list[float]] = {}

    def add(self, name: str, value: float) -> None:
        say(f"{name}: {value:.2f}")
        self.values.setdefault(name, []).append(round(value, 3))

    def alternate(self, runs: int, measures: dict[str, Callable[[], float]]) -> "Runs":
        """Every other round goes backwards, so that a drift in the machine's speed favours nobody."""
        for number in range(runs):
            for name in reversed(measures) if number % 2 else measures:
                self.add(name, measures[name]())
        return self

    def medians(self) -> dict[str, float]:
        return {name: round(statistics.median(values), 3) for name, values in self.values.items()}

    def ratios(self) -> dict[str, float]:
        """The median of the ratios within each round."""
        return {
            f"{a}/{b}": round(statistics.median(x / y for x, y in zip(self.values[a], self.values[b])), 3)
            for a, b in self.pairs
            if a in self.values and b in self.values
        }
