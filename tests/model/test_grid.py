import numpy as np

from texcost.model.grid import Grid


def test_the_last_tile_moves_back_to_end_at_the_edge():
    assert Grid(64, 100, 32, 32).tops.tolist() == [0, 32]
    assert Grid(64, 100, 32, 32).lefts.tolist() == [0, 32, 64, 68]
    assert Grid(32, 70, 32, 16).lefts.tolist() == [0, 16, 32, 38]
    assert Grid(32, 100, 32, 50).lefts.tolist() == [0, 50]


def test_pieces_share_out_the_pixels_the_tiles_and_the_backdrop():
    rng = np.random.default_rng(0)
    for _ in range(60):
        height, width = rng.integers(40, 2500, 2).tolist()
        grid = Grid(height, width, int(rng.integers(1, 40)), int(rng.integers(8, 60)))
        grain = [(1, 1), (16, 16), (3, width), (height, 1), (height, width)][rng.integers(5)]
        pieces = list(grid.pieces(grain, int(rng.choice([1, 4000]))))
        pixels, backdrop = np.zeros((height, width), np.uint8), np.zeros(grid.backdrop_shape, np.uint8)
        for piece in pieces:
            pixels[piece.slices] += 1
            backdrop[grid.in_backdrop(piece).slices] += 1
        assert (pixels == 1).all() and (backdrop == 1).all()
        assert sorted(n for piece in pieces for n in grid.starting_in(piece)) == list(range(grid.count))


def test_the_pieces_of_a_whole_slide_stay_small():
    for grain in (256, 256), (16, 100_000), (80_000, 16):
        pieces = Grid(80_000, 100_000, 150, 150).pieces(grain, 3)
        assert max(3 * np.prod(piece.shape) for piece in pieces) < 100 << 20


def test_large_tiles_that_overlap_are_shared_out_in_small_pieces():
    grid = Grid(1999, 1999, 1000, 15)
    pieces = list(grid.pieces((1, 1), 1))
    tiles = [grid.starting_in(piece) for piece in pieces]
    assert max(map(len, tiles)) <= 67
    assert sorted(number for each in tiles for number in each) == list(range(grid.count))
    assert sum(piece.shape[0] * piece.shape[1] for piece in pieces) == 1999**2


def test_wide_strips_are_not_cut_as_each_cut_would_decode_them_again():
    assert {piece.shape[1] for piece in Grid(2000, 100_000, 256, 32).pieces((16, 100_000), 3)} == {100_000}
