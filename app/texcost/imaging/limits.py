"""How large an image or archive may be. The service reads each field from `TEXCOST_<FIELD>`."""

from pydantic import BaseModel, PositiveInt


class ImagingLimits(BaseModel):
    max_pixels: PositiveInt = 100_000_000
    """Rows x columns of one image."""
    max_map_pixels: PositiveInt = 40_000_000_000
    """Rows x columns of a TIFF that a tile map reads piece by piece."""
    max_map_tiles: PositiveInt = 1_000_000
    """Tiles in one map, masked ones included."""
    max_map_tile_pixels: PositiveInt = 100_000_000_000
    """Tiles x the area of one, in a map. A map whose tiles overlap heavily gets a share of it."""
    max_image_bytes: PositiveInt = 4 << 30
    """The memory that one image takes while it is decoded or described, with its file and its mask."""
    max_bands: PositiveInt = 16
    max_files: PositiveInt = 200_000
    """Files in one request, those inside archives included."""
    max_file_bytes: PositiveInt = 1 << 30
    """One image or table, once unpacked."""
    max_expanded_bytes: PositiveInt = 16 << 30
    """All the archives of one request, once unpacked."""
