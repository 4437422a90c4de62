"""A share of a sample, and how far it can be trusted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rate:
    count: int
    total: int

    @property
    def share(self) -> float:
        return self.count / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """The exact (Clopper-Pearson) 95% interval, which holds for counts near 0 as well."""
        from scipy.stats import binomtest

        low, high = binomtest(self.count, self.total).proportion_ci()
        return float(low), float(high)

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"{self.share:.2%} ({self.count:,} of {self.total:,}; "
            f"95% interval {low:.2%} to {high:.2%})"
        )
