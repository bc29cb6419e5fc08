import pytest

from texcost.errors import LimitExceeded
from texcost.imaging.limits import ImagingLimits
from texcost.model.grid import Grid
from texcost.model.tiling import _check_work


@pytest.mark.parametrize(
    "grid",
    [
        Grid(100_000, 100_000, 256, 128),
        Grid(200_000, 200_000, 512, 512),
        Grid(30_000, 30_000, 256, 32),
        Grid(2000, 2000, 64, 2),
    ],
)
def test_slides_at_usual_strides_and_small_images_at_fine_ones_pass(grid):
    _check_work(grid, ImagingLimits())


@pytest.mark.parametrize("grid", [Grid(1999, 1999, 1000, 10), Grid(200_000, 200_000, 1024, 256)])
def test_hours_of_work_are_refused_until_the_limit_is_raised(grid):
    with pytest.raises(LimitExceeded, match="TEXCOST_MAX_MAP_TILE_PIXELS"):
        _check_work(grid, ImagingLimits())
    _check_work(grid, ImagingLimits(max_map_tile_pixels=10**12))
