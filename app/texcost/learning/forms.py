"""The table of array forms in which classifiers are stored."""

from collections.abc import Callable
from functools import partial

from texcost.errors import InvalidInput
from texcost.learning.kernel_pool import KernelPool
from texcost.learning.library import Scaled
from texcost.learning.neighbours import Neighbours
from texcost.learning.scoring import Calibrated
from texcost.learning.stacking import Stack
from texcost.learning.stored import Arrays
from texcost.learning.summed_trees import SummedTrees
from texcost.learning.svm import SupportVectors
from texcost.learning.training import Classifier
from texcost.learning.voting import VotingTrees

FORMS: dict[str, Callable[[Arrays, int], Classifier]] = {
    KernelPool.form: partial(Calibrated.load, KernelPool.load),
    VotingTrees.form: partial(Calibrated.load, VotingTrees.load),
    SupportVectors.form: partial(Calibrated.load, partial(Scaled.load, SupportVectors.load)),
    Neighbours.form: partial(Calibrated.load, partial(Scaled.load, Neighbours.load)),
    SummedTrees.form: partial(Calibrated.load, partial(Scaled.load, SummedTrees.load)),
    Stack.form: partial(Calibrated.load, partial(Scaled.load, Stack.load)),
}


def load_classifier(form: str, arrays: Arrays, features: int) -> Classifier:
    """Rebuild a classifier over `features` features from untrusted arrays, or raise InvalidInput."""
    if form not in FORMS:
        raise InvalidInput(
            f"The model's classifier has the form {form!r:.80}, and this version of texcost reads only "
            f"{', '.join(FORMS)}. Upgrade texcost, or train the model again."
        )
    return FORMS[form](arrays, features)
