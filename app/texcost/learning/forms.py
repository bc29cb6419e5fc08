"""The table of array forms in which classifiers are stored."""

from collections.abc import Callable

from texcost.errors import InvalidInput
from texcost.learning.stored import Arrays
from texcost.learning.training import Classifier
from texcost.learning.voting import VotingTrees

FORMS: dict[str, Callable[[Arrays, int], Classifier]] = {VotingTrees.form: VotingTrees.load}


def load_classifier(form: str, arrays: Arrays, features: int) -> Classifier:
    """Rebuild a classifier over `features` features from untrusted arrays, or raise InvalidInput."""
    if form not in FORMS:
        raise InvalidInput(
            f"The model's classifier has the form {form!r}, and this version of texcost reads only "
            f"{', '.join(FORMS)}. Upgrade texcost, or train the model again."
        )
    return FORMS[form](arrays, features)
