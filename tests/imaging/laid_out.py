from texcost.imaging.layout import LayoutOptions, lay_out
from texcost.imaging.uploads import Entry, Unpacked


def laid_out(paths="", texts=(), parts=(), stored=(), **options):
    """`paths` are images and `texts` other files inside an archive; `parts` are sent beside it."""

    def entry(path, data, archive):
        data = data.encode() if isinstance(data, str) else data
        return Entry(path, len(data), lambda: data, archive)

    entries = [
        entry(path, data, "a.zip")
        for path, data in (dict.fromkeys(paths.split(), b"\0") | dict(texts)).items()
    ]
    entries += [entry(path, data, None) for path, data in dict(parts).items()]
    return lay_out(Unpacked(entries, []), LayoutOptions(**options), stored)


def each(result, field):
    return [getattr(file, field) for file in result.files]


def labels(result):
    return {file.entry.path: file.label for file in result.files}


def reasons(result):
    return {skipped.file: skipped.reason for skipped in result.skipped}
