"""Generated images, and the files that other programs would save them as."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pydicom
import tifffile
from pydicom import uid
from pydicom.encaps import encapsulate


def noise(*shape, top=256, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, top, shape).astype(dtype)


GRAY, RGB = noise(20, 28), noise(20, 28, 3)
DEEP, DEEP_RGB = noise(20, 28, top=4096, dtype=np.uint16), noise(20, 28, 3, top=4096, dtype=np.uint16)
INSIDE = noise(20, 28, seed=1) > 60
ALPHA = INSIDE * np.uint8(255)


def pillow(pixels, format, mode=None, **options):
    image = PIL.Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def animation(frames, format, **options):
    rest = [PIL.Image.fromarray(frame) for frame in frames[1:]]
    return pillow(frames[0], format, save_all=True, append_images=rest, **options)


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def tiff_pages(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **options) as writer:
        for pixels, page_options in pages:
            writer.write(pixels, **page_options)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def pnm(pixels, white, text=False):
    kind = (2 if text else 5) + (pixels.ndim == 3)
    header = f"P{kind}\n# a comment\n{pixels.shape[1]} {pixels.shape[0]}\n{white}\n".encode()
    if text:
        return header + " ".join(map(str, pixels.ravel())).encode() + b"\n"
    return header + pixels.astype(">u2" if white > 255 else "u1").tobytes()


def sun(gray, reversed_palette=False):
    palette = bytes(range(255, -1, -1)) * 3 if reversed_palette else b""
    header = struct.pack(">8I", 0x59A66A95, *gray.shape[::-1], 8, gray.size, 1, bool(palette), len(palette))
    return header + palette + (255 - gray if palette else gray).tobytes()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def with_png_chunk(png, kind, body):
    return png[:33] + png_chunk(kind, body) + png[33:]


def dicom(pixels, colour="MONOCHROME2", bits=None, syntax=uid.ExplicitVRLittleEndian, encode=None, **tags):
    """`encode` compresses one frame."""
    bands = 3 if colour.startswith(("RGB", "YBR")) else 1
    frames = pixels if pixels.ndim == 3 + (bands == 3) else pixels[None]
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    dataset.PatientName = "Secret^Patient"
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = frames.shape[:3]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = bands, colour
    dataset.PlanarConfiguration = 0
    dataset.BitsAllocated = 8 * pixels.itemsize
    dataset.BitsStored = bits or dataset.BitsAllocated
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    dataset.PixelData = (
        encapsulate([bytes(encode(frame)) for frame in frames]) if encode else pixels.tobytes()
    )
    for name, value in tags.items():
        if value is None:
            delattr(dataset, name)
        else:
            setattr(dataset, name, value)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def dicom_item(**tags):
    item = pydicom.Dataset()
    item.update(tags)
    return [item]


def lossless_jpeg(pixels, bits=None):
    space = "RGB" if pixels.ndim == 3 else None
    bits = bits or 8 * pixels.itemsize
    return imagecodecs.jpeg8_encode(
        pixels, lossless=True, bitspersample=bits, colorspace=space, outcolorspace=space
    )


def lossless_files(pixels):
    """Name to file, for unsigned gray or RGB pixels of 8 or 16 bits."""
    colour, white = pixels.ndim == 3, np.iinfo(pixels.dtype).max
    photometric, kind = ("rgb", "RGB") if colour else ("minisblack", "MONOCHROME2")
    files = {
        "png": imagecodecs.png_encode(pixels),
        "tiff": tiff(pixels),
        "tiff lzw": tiff(pixels, compression="lzw", predictor=True),
        "tiff deflate tiles": tiff(pixels, compression="zlib", tile=(16, 16)),
        "tiff packbits": tiff(pixels, compression="packbits", metadata=None),
        "tiff zstd": tiff(pixels, compression="zstd"),
        "bigtiff": tiff(pixels, bigtiff=True),
        "tiff big-endian": tiff(pixels, byteorder=">"),
        "ome-tiff": tiff(pixels, ome=True, photometric=photometric),
        "pnm": pnm(pixels, white),
        "pnm text": pnm(pixels, white, text=True),
        "jp2": imagecodecs.jpeg2k_encode(pixels, reversible=True),
        "j2k": imagecodecs.jpeg2k_encode(pixels, reversible=True, codecformat="j2k"),
        "jpeg xl": imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1),
        "jpeg lossless": lossless_jpeg(pixels),
        "jpeg-ls": imagecodecs.jpegls_encode(pixels),
        "npy": npy(pixels),
        "npy fortran big-endian": npy(np.asfortranarray(pixels.astype(pixels.dtype.newbyteorder(">")))),
        "dicom": dicom(pixels, kind),
        "dicom no preamble": dicom(pixels, kind)[132:],
        "dicom implicit": dicom(pixels, kind, syntax=uid.ImplicitVRLittleEndian),
        "dicom deflated": dicom(pixels, kind, syntax=uid.DeflatedExplicitVRLittleEndian),
        "dicom jpeg": dicom(pixels, kind, syntax=uid.JPEGLosslessSV1, encode=lossless_jpeg),
        "dicom jpeg-ls": dicom(pixels, kind, syntax=uid.JPEGLSLossless, encode=imagecodecs.jpegls_encode),
    }
    files["dicom j2k"] = dicom(pixels, kind, syntax=uid.JPEG2000Lossless, encode=lambda _: files["j2k"])
    if colour:
        files["tiff planar"] = tiff(np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate")
    else:
        files["tiff white is zero"] = tiff(white - pixels, photometric="miniswhite")
        files["dicom monochrome1"] = dicom(white - pixels, "MONOCHROME1")
    if white == 255:
        files["bmp"] = pillow(pixels, "BMP")
        files["webp"] = pillow(pixels, "WEBP", lossless=True)
        files["pillow tiff"] = pillow(pixels, "TIFF", compression="tiff_lzw")
        files |= {
            f"opaque {name}": pillow(pixels, name, "RGBA") for name in ("PNG", "TIFF", "BMP", "JPEG2000")
        }
        files["cmyk tiff"] = pillow(pixels, "TIFF", "CMYK")
    if white == 255 and not colour:
        for name in "PNG", "TIFF", "BMP", "GIF":
            files |= {f"{mode} {name}": pillow(pixels, name, mode) for mode in ("P", "RGB")}
        files["gray and alpha png"] = pillow(pixels, "PNG", "LA")
        files["sun"], files["sun palette"] = sun(pixels), sun(pixels, reversed_palette=True)
        files["avif"] = imagecodecs.avif_encode(pixels, level=100, speed=10)
    return {name: bytes(file) for name, file in files.items()}


def geotiff(pixels, nodata=None, **by_role):
    """`by_role` has a list, with an item for each band, for roles such as description, scale and offset."""
    items = "".join(
        f'<Item name="{role.upper()}" sample="{band}" role="{role}">{value}</Item>'
        for role, values in by_role.items()
        for band, value in enumerate(values)
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")] + [(42113, "s", 0, nodata)] * bool(
        nodata
    )
    layout = {"photometric": "minisblack", "planarconfig": "contig"} if pixels.ndim == 3 else {}
    return tiff(pixels, extratags=tags, metadata=None, tile=(16, 16), **layout)


def wrapped(stream, rows, columns, tags):
    """A TIFF around one strip that is already encoded. `tags` has one integer for each."""
    tags = {256: columns, 257: rows, 258: 8, 273: 8, 278: rows, 279: len(stream), **tags}
    stream = bytes(stream) + bytes(len(stream) % 2)
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items()))
    return (
        b"II*\0"
        + struct.pack("<I", 8 + len(stream))
        + stream
        + struct.pack("<H", len(tags))
        + entries
        + bytes(4)
    )


def palette_file(indices, colours, format="PNG"):
    image = PIL.Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.ravel(colours).tolist())
    return pillow(image, format, optimize=False)


def slice_at(height, pixels=DEEP, orientation=(1, 0, 0, 0, 1, 0)):
    return dicom(
        pixels,
        ImagePositionPatient=[-7, 3, height],
        ImageOrientationPatient=list(orientation),
        PixelSpacing=[1, 1],
    )


def segmentation(frames, heights):
    """A binary DICOM SEG."""
    places = [dicom_item(ImagePositionPatient=[-7, 3, height]) for height in heights]
    return dicom(
        np.stack(frames).astype(np.uint8),
        Modality="SEG",
        SegmentationType="BINARY",
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelData=pydicom.pixels.pack_bits(np.stack(frames)),
        PerFrameFunctionalGroupsSequence=[dicom_item(PlanePositionSequence=place)[0] for place in places],
        SharedFunctionalGroupsSequence=dicom_item(
            PlaneOrientationSequence=dicom_item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
        ),
    )
