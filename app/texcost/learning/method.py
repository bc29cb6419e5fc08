"""What every learning method has in common."""

from abc import abstractmethod
from typing import ClassVar, Literal

from pydantic import Field

from texcost.learning.training import Classifier, Fit, Progress, TrainingSet
from texcost.named import Named


class Method(Named):
    """A way to train a classifier, with its options."""

    citation: ClassVar[str]

    decision: Literal["expected-cost", "native"] = Field(
        default="expected-cost",
        description="Decide by least expected cost under calibrated probabilities, "
        "or by the method's own vote.",
    )

    def check(self, features: int) -> None:
        """Raise InvalidInput if this method cannot train here on rows of that many features."""

    @abstractmethod
    def fit(self, training: TrainingSet, progress: Progress) -> Fit:
        """Train a classifier, and predict every training row with its fold held out."""

    def fit_native(self, training: TrainingSet, progress: Progress) -> Classifier:
        """A classifier with the same `native` choices as `fit` gives. It need not be calibrated."""
        return self.fit(training, progress).classifier
