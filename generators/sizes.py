"""How many records each person has, for studies of entity size."""

from dataclasses import dataclass

import numpy as np

from erbench.errors import InputError, suggest
from erbench.generators.rng import Numbers, Rng

SHAPES = ("equal", "uniform", "zipf", "giant", "chains")
LARGEST_MEAN = 100_000


@dataclass(frozen=True)
class Sizes:
    """A distribution of entity sizes: one of `SHAPES`, with a mean number of records."""

    shape: str
    mean: float

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"sizes: there is no distribution {self.shape!r}. {suggest(str(self.shape), SHAPES)}")
        if not isinstance(self.mean, int | float) or not 1 <= self.mean <= LARGEST_MEAN:
            raise InputError(f"mean_size: give a number from 1 to {LARGEST_MEAN:,}.")

    def draw(self, persons: Rng) -> Numbers:
        """The number of records of each person. A fractional mean is met by rounding now up and now down."""
        steps = np.floor(np.arange(len(persons.keys) + 1) * self.mean + 1e-9).astype(np.int64)
        means = np.diff(steps)
        if self.shape == "uniform":
            return np.asarray(1 + persons.below(2**32, "size") % (2 * means - 1))
        if self.shape == "zipf":
            return 1 + persons.weighted(self._zipf(), "size")
        return np.ones_like(means) if self.shape == "giant" else means

    def giant(self, records: int) -> int:
        """How many further records the first person gets: 0, but for `giant` enough to give the mean by itself."""
        return records - max(round(records / self.mean), min(records, 1)) if self.shape == "giant" else 0

    def _zipf(self) -> np.ndarray:
        """Weights that fall as a power of the size, up to twenty times the mean. The power is found by bisection."""
        sizes, low, high = np.arange(1.0, 20 * self.mean + 1), 0.0, 64.0
        for _ in range(40):
            weights = sizes ** -((low + high) / 2)
            is_too_large = np.average(sizes, weights=weights) > self.mean
            low, high = ((low + high) / 2, high) if is_too_large else (low, (low + high) / 2)
        return np.asarray(weights)
