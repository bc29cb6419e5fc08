import pytest

from texcost.errors import InvalidInput
from texcost.model.training import check_classes


@pytest.mark.parametrize("twin", ["Worn", "worn  "])
def test_two_spellings_that_an_earlier_release_stored_are_not_trained_as_two_classes(twin):
    with pytest.raises(InvalidInput, match="differ only in spelling"):
        check_classes(["sound", "worn", twin] * 2, [])
