import numpy as np
import pytest
from pydantic import ValidationError

from texcost.errors import InvalidInput
from texcost.evaluation.protocols import Protocol, Split, make_splits

LABELS = np.repeat([0, 1, 2], [100, 50, 20])
SINGLES = np.arange(170)


def splits_of(protocol, labels=LABELS, groups=SINGLES, named=(), seed=0):
    named = {split.name: split for split in named}
    return make_splits(Protocol.model_validate(protocol), labels, groups, named, seed, ["oak", "ash", "elm"])


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("splits", "splits"),
        ("5x2", "5x2"),
        ("folds", "folds"),
        ({"name": "5x2"}, "5x2"),
        ({"folds": 5, "repeats": 2}, "folds"),
        ({"test_fraction": 0.3, "repeats": 10}, "test_fraction"),
        ({"name": "test_fraction"}, "test_fraction"),
        ({"splits": ["000"]}, "splits"),
        ({"splits": "000"}, "splits"),
        ({"splits": True, "repeats": 1}, "splits"),
        ({"5x2": True}, "5x2"),
    ],
)
def test_every_form_is_accepted_and_survives_json(given, name):
    protocol = Protocol.model_validate(given)
    assert protocol.name == name
    assert Protocol.model_validate_json(protocol.model_dump_json()) == protocol


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("bootstrap", "unknown protocol"),
        (["folds"], "unknown protocol"),
        ({"folds": 5, "test_fraction": 0.3}, "not an option"),
        ({"name": "5x2", "repeats": 3}, "not an option"),
        ({"fold": 5}, "Extra inputs"),
        ({"folds": 1}, "greater than"),
        ({"test_fraction": 30}, "less than"),
        ({"folds": 20, "repeats": 100}, "the most is 200"),
        ({"splits": []}, "at least 1"),
    ],
)
def test_unclear_or_unbounded_protocols_are_refused(given, cause):
    with pytest.raises(ValidationError, match=cause):
        Protocol.model_validate(given)


def test_the_schema_offers_names_and_options():
    names, options = Protocol.model_json_schema()["anyOf"]
    assert "5x2" in names["enum"]
    assert "test_fraction" in options["properties"]


@pytest.mark.parametrize(
    ("protocol", "count", "tested"),
    [
        ({"folds": 5, "repeats": 2}, 10, [20, 10, 4]),
        ({"test_fraction": 0.3, "repeats": 4}, 4, [30, 15, 6]),
        ("5x2", 10, [50, 25, 10]),
    ],
)
def test_splits_are_stratified_distinct_seeded_and_keep_groups_whole(protocol, count, tested):
    splits = splits_of(protocol)
    assert len({split.name for split in splits}) == len({split.test.tobytes() for split in splits}) == count
    assert all(np.bincount(LABELS[split.test]).tolist() == tested for split in splits)
    assert all((split.train ^ split.test).all() for split in splits)
    assert (splits_of(protocol)[0].test == splits[0].test).all()
    assert (splits_of(protocol, seed=1)[0].test != splits[0].test).any()

    groups = np.random.default_rng(0).integers(0, 40, 170) * 1000 - 5
    for split in splits_of(protocol, groups=groups):
        assert not set(groups[split.train]) & set(groups[split.test])
        assert split.test.sum() == pytest.approx(sum(tested), rel=0.35)


@pytest.mark.parametrize("protocol", [{"folds": 4, "repeats": 5}, "5x2"])
def test_repeats_differ_when_every_group_has_its_own_size(protocol):
    groups = np.repeat(np.arange(12), np.arange(10, 22))
    splits = splits_of(protocol, np.arange(len(groups)) % 2, groups)
    assert len({split.test.tobytes() for split in splits}) > 0.7 * len(splits)


def test_folds_test_every_image_once_a_repeat():
    assert (sum(split.test for split in splits_of({"folds": 7, "repeats": 3})) == 3).all()


@pytest.mark.parametrize("protocol", ["folds", "5x2"])
def test_a_class_in_one_group_is_named(protocol):
    with pytest.raises(InvalidInput, match=r"'elm' 0 of its 20 images.* 1 group"):
        splits_of(protocol, groups=np.minimum(SINGLES, 150))


@pytest.mark.parametrize(
    ("protocol", "cause"), [("folds", "fill 5 folds"), ("test_fraction", "0 test images")]
)
def test_too_few_groups_are_refused(protocol, cause):
    with pytest.raises(InvalidInput, match=cause):
        splits_of(protocol, groups=LABELS)


def test_a_datasets_own_splits():
    named = [Split(f"00{rest}", rest == SINGLES % 3, rest != SINGLES % 3) for rest in range(3)]
    assert splits_of("splits", named=named) == named
    assert splits_of({"splits": ["002", "002"]}, named=named) == named[2:]
    with pytest.raises(InvalidInput, match=r"no split '7'\. It has: 000, 001, 002"):
        splits_of({"splits": ["7"]}, named=named)
    with pytest.raises(InvalidInput, match="no splits of its own"):
        splits_of("splits")
    with pytest.raises(InvalidInput, match="share a group"):
        splits_of("splits", groups=SINGLES // 2, named=named)
