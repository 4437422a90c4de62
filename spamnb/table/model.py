"""A trained table model: a prior and a factor for each column, which Bayes' rule multiplies."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.shares import Floats, shares
from spamnb.store.classifier_file import load_classifier, save_classifier
from spamnb.table.columns import Column, Value


@dataclass(frozen=True)
class Factor:
    """What one column says. `numbers` has a column for each class.

    For categories it has a row of probabilities for each; else the means, and the variances.
    """

    column: Column
    categories: list[str]
    numbers: Floats

    @cached_property
    def _rows(self) -> dict[Value, int]:
        return {category: row for row, category in enumerate(self.categories)}

    def log_likelihood(self, value: Value) -> Floats | None:
        """By class; None for a value that is left out of the product."""
        logarithm: Floats | None = None
        with np.errstate(divide="ignore", over="ignore"):
            if isinstance(value, float) and len(self.numbers):
                mean, variance = self.numbers
                logarithm = -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
            elif value in self._rows:
                logarithm = np.log(self.numbers[self._rows[value]])
        return logarithm


@dataclass(frozen=True)
class Answer:
    """What a model makes of one row. The arrays are logarithms, by class."""

    probabilities: dict[str, float]  # likeliest first
    factors: list[Floats | None]  # by column
    product: Floats

    @property
    def likeliest(self) -> str:
        return next(iter(self.probabilities))

    @property
    def is_impossible(self) -> bool:
        """Every class has a factor of 0, and so the probabilities are just the prior."""
        return bool(np.isneginf(self.product).all())


@dataclass(frozen=True)
class TableModel:
    label: str
    alpha: float
    classes: list[str]
    prior: Floats
    factors: list[Factor]

    @property
    def columns(self) -> list[Column]:
        return [factor.column for factor in self.factors]

    def classify(self, row: Sequence[Value]) -> Answer:
        pairs = zip(self.factors, row, strict=True)
        factors = [factor.log_likelihood(value) for factor, value in pairs]
        product = np.sum([np.log(self.prior), *(f for f in factors if f is not None)], axis=0)
        posterior = self.prior if np.isneginf(product).all() else shares(product)
        ranking = np.argsort(-posterior, kind="stable")
        return Answer({self.classes[i]: float(posterior[i]) for i in ranking}, factors, product)

    def save(self, path: str) -> None:
        description = {
            "label": self.label,
            "alpha": self.alpha,
            "classes": self.classes,
            "columns": [asdict(column) for column in self.columns],
            "categories": [factor.categories for factor in self.factors],
        }
        arrays = {f"column{place}": factor.numbers for place, factor in enumerate(self.factors)}
        save_classifier(path, "table", description, {"prior": self.prior, **arrays})


def load_table_model(path: str) -> TableModel:
    """Raises ModelError."""
    return load_classifier(path, "table", _build)


def _build(description: Any, arrays: Mapping[str, NDArray[Any]]) -> TableModel:
    factors = [
        Factor(Column(**column), description["categories"][place], arrays[f"column{place}"])
        for place, column in enumerate(description["columns"])
    ]
    classes = description["classes"]
    if {array.shape[-1] for array in arrays.values()} != {len(classes)}:
        raise ValueError("its parts differ in size")
    return TableModel(description["label"], description["alpha"], classes, arrays["prior"], factors)
