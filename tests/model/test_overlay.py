import numpy as np

from texcost import read_image
from texcost.model.grid import Grid
from texcost.model.overlay import draw, styles
from texcost.model.tile_map import answer_type


def drawn(classes, backdrop=None):
    answers = np.zeros(len(classes), answer_type(len(classes)))
    answers["number"] = answers["labels"] = np.arange(len(classes))
    grid = Grid(8, 8 * len(classes), 8, 8)
    backdrop = np.zeros(grid.backdrop_shape) if backdrop is None else backdrop
    return read_image(draw(grid, classes, answers, [], backdrop.astype(np.float32))).pixels


def test_a_class_keeps_its_colour_over_black_and_over_white():
    picture = drawn(["a", "b"], np.repeat([[0, 255]] * 8, 8, axis=1))
    for column, style in zip((160, 480), styles(np.ones(2)), strict=True):
        assert np.abs(picture[160, column].astype(int) - style.colour).max() <= 15


def test_32_classes_keep_styles_of_their_own_and_beyond_that_the_commonest_do():
    assert len(set(styles(np.arange(32)))) == 32
    assert styles(np.arange(32)) == styles(np.arange(32)[::-1])
    many = styles(np.arange(200))
    assert len(set(many[-32:])) == 32 and set(many[:-32]) == {many[0]} and many[0] not in many[-32:]


def test_the_legend_spells_labels_beyond_ascii():
    for one, other in ("é", "è"), ("опухоль", "строма_"), ("גידול", "תקין_"):
        assert not np.array_equal(drawn(["a", one]), drawn(["a", other]))
        assert not np.array_equal(drawn(["a", one]), drawn(["a", "?" * len(one)]))


def test_any_labels_leave_the_legend_a_bounded_size():
    rows, columns, _ = drawn(["W" * 5000, "two\nlines", "腫瘍😀", *map(str, range(197))]).shape
    assert rows < 1300 and columns < 1600 + 900
