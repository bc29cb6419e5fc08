"""Seeded uploads of every layout, each with the dataset that its sender intends."""

import io
import json
import random
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from tests.spreadsheets import workbook

CLASSES = [
    ["crack", "good", "none"],
    ["worn", "new", "heavy wear"],
    ["0", "1", "2"],
    ["nécrose", "sain", "ng"],
]
GROUPS = [["p1", "p2", "p3", "p4", "p5", "p6"], ["ann", "bob", "cy", "dee", "eve", "flo"]]
CLASS_FOLDERS = [
    "{label}/",
    "data/2024/{label}/",
    "images/{label}/",
    "{label}/images/",
    "{side}/{label}/",
    "set/{label}/{side}/",
    "data/{label}/{group}/",
    "{group}/{label}/",
]
OTHER_FOLDERS = [
    "",
    "images/",
    "scans/",
    "part_{part}/",
    "{shelf}/",
    "voc/JPEGImages/",
    "Tile {part}/images/",
]
OUTLINES = [
    "{folder}{stem}.png",
    "{folder}{stem}_GT.png",
    "{folder}{stem}-drawn.png",
    "{folder}{stem}_mask_1.png",
    "{folder}drawn/{stem}.png",
    "labels/{folder}{stem}.png",
    "ground_truth/{folder}{stem}_mask.png",
]
CLUTTER = {
    "README.txt": b"Tiles, by class.\nSee 1.png for one.",
    "__MACOSX/._a.png": b"\0\5",
    "Thumbs.db": b"\0",
    "costs.csv": b"class,cost\n0,1\n1,5\n2,3\n",
    "docs/paper.pdf": b"%PDF",
    "legend.csv": b"value,label\n0,outside\n1,inside\n",
}


def encoded(pixels, format="PNG"):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file := io.BytesIO(), format)
    return file.getvalue()


def photo(seed, side=24, format="PNG"):
    return encoded(np.random.default_rng(seed).integers(0, 256, (side, side)), format)


def outline(width=6, side=24, format="PNG"):
    pixels = np.zeros((side, side))
    pixels[8 : 8 + width, 8 : 8 + width] = 255
    return encoded(pixels, format)


@dataclass
class Sample:
    label: str | None
    group: str
    side: str
    folder: str = ""
    stem: str = ""
    files: dict = field(default_factory=dict)
    """The image, then its annotations."""

    @property
    def path(self):
        return next(iter(self.files))


class Scenario:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.classes = pick.choice(CLASSES)[: pick.choice([2, 3])]
        self.spellings = {}
        self.options = {}
        self.is_sloppy = pick.random() < 0.4
        self.source = pick.choice(["folders"] * 4 + ["table"] * 5 + ["both", "names"])
        self.template = pick.choice(CLASS_FOLDERS if self.source in ("folders", "both") else OTHER_FOLDERS)
        self.samples = self._samples()
        self.columns = [each for each in ("group", "split") if self.has_table and pick.random() < 0.5]
        if "{group}" in self.template and pick.random() < 0.6:
            self.options["group_pattern"] = "(?i)(?:^|/)(p\\d|ann|bob|cy|dee|eve|flo)/"
        if self.source == "names":
            self.options["label_pattern"] = r"([^/]+)_\d+\.\w+$"
        self._add_files(seed)
        self.clutter = dict(pick.sample(sorted(CLUTTER.items()), pick.choice([0, 0, 2, 6])))

    @property
    def has_table(self):
        return self.source in ("table", "both")

    def intended(self, samples):
        has_groups = "group" in self.columns or "group_pattern" in self.options
        has_sides = "split" in self.columns or "{side}" in self.template
        return {
            each.path: (
                each.label,
                each.group if has_groups else None,
                {"default": each.side} if has_sides else {},
            )
            for each in samples
        }

    def spelt(self, name):
        """As a careless hand, or a column of floats, would write it."""
        text = name
        if self.is_sloppy and self.random.random() < 0.3:
            text = f"{name}.0" if name.isdigit() else self.random.choice([name.upper(), name.title()])
        self.spellings[text] = name
        return text

    def _samples(self):
        groups = self.random.choice(GROUPS)
        samples = [
            Sample(label, groups[2 * at + number % 2], ["train", "test"][number // 2 % 2])
            for at, label in enumerate(self.classes)
            for number in range(self.random.randint(4, 5))
        ]
        if self.template.startswith("{group}"):
            for number, each in enumerate(samples):
                each.group = groups[number % 2]
        if self.random.random() < 0.25:
            samples.append(Sample(None, groups[0], "train"))
        return samples

    def _add_files(self, seed):
        pick = self.random
        stems = pick.choice(["{:04}", "img_{}", "ISIC_{:07}"])
        restarts = self.source == "folders" and pick.random() < 0.5
        annotation = pick.choice([None] * 4 + ["outline"] * 3 + ["yolo", "voc", "labelme"])
        place = pick.choice(OUTLINES)
        for number, each in enumerate(self.samples):
            label = self.spelt(each.label) if each.label else pick.choice(["no_label", "Unlabelled"])
            each.folder = self.template.format(
                label=label,
                group=self.spelt(each.group),
                side=each.side,
                part=1 + number % 2,
                shelf=["left", "right"][number % 2],
            )
            count = [other.label for other in self.samples[:number]].count(each.label) if restarts else number
            each.stem = f"{label}_{number}" if self.source == "names" else stems.format(count + 1)
            base = f"{each.folder}{each.stem}"
            each.files[f"{base}.bmp"] = photo([seed, number], format="BMP")
            if annotation == "outline" and each.label != self.classes[1]:
                each.files[place.format(folder=each.folder, stem=each.stem)] = outline(number % 7)
            elif annotation == "yolo":
                each.files[f"{base.replace('images/', 'labels/')}.txt"] = b"0 0.5 0.5 0.1 0.1\n" * (
                    number % 3
                )
            elif annotation == "voc":
                each.files[f"Annotations/{base}.xml"] = b"<annotation><object/></annotation>"
            elif annotation == "labelme":
                each.files[f"{base}.json"] = json.dumps({"shapes": [{"label": "spot"}]}).encode()

    def table(self, samples, stale=()):
        """The name and bytes of a table of the samples, and the options for it. `stale` get wrong rows."""
        pick = self.random
        form = pick.choice(["csv"] * 6 + ["one-hot"] * 2 + ["lines", "bare"] * (not self.columns))
        file = pick.choice(["file", "image", "image_id", "File Name", "photo"])
        label = pick.choice(["label", "Class", "diagnosis", "dx", "level", "verdict"])
        group = pick.choice(["group", "patient_no", "Patient ID", "lesion_id", "subject"])
        options = (
            {"label_column": label} if form == "csv" and label == "verdict" and pick.random() < 0.7 else {}
        )
        name_of = pick.choice(
            [
                lambda each: each.path,
                lambda each: f"{each.stem}.bmp",
                lambda each: f"C:\\work\\{each.stem}.bmp",
                lambda each: each.stem,
                lambda each: each.stem.lstrip("0"),
                lambda each: f"/data/upload/1/{pick.getrandbits(32):08x}-{each.stem}.bmp",
            ]
        )
        no_label = pick.choice(["", "NA", "nan", "N/A"])
        header = [file, *(self.classes if form == "one-hot" else [label])]
        header += [{"group": group, "split": "split"}[column] for column in self.columns]
        rows = []
        for each in [*samples, *stale]:
            name = each.label if each not in stale else self.classes[each.label == self.classes[0]]
            if form == "one-hot":
                cells = [str(int(name == other)) for other in self.classes]
            else:
                cells = [self.spelt(name) if name else no_label or "NA" * (form != "csv")]
            cells += [self.spelt(each.group) if column == "group" else each.side for column in self.columns]
            rows.append([name_of(each), *cells])
        pick.shuffle(rows)
        if form == "lines":
            return "list.txt", "".join(f"{' '.join(row)}\n" for row in rows).encode(), options
        if form != "bare":
            order = pick.choice([range(len(header)), pick.sample(range(len(header) + 1), len(header) + 1)])
            rows = [[*header, "age"], *([*row, str(pick.randint(20, 23))] for row in rows)]
            rows = [[row[at] for at in order] for row in rows]
        if pick.random() < 0.03:
            return "sheet.xlsx", workbook(rows), options
        text = pick.choice([",", ";", "\t"]).join(["{}"] * len(rows[0])) + "\r\n"
        data = "".join(text.format(*row) for row in rows).encode(
            pick.choice(["utf-8", "utf-8-sig", "utf-16"])
        )
        return pick.choice(["labels.csv", "metadata.csv", "meta/info.csv"]), data, options

    def visits(self):
        """For each upload in turn: its files, its options, and the samples that should then be stored."""
        samples, plan = self.samples, self.random.choice(["once"] * 3 + ["again", "more", "more"])
        if plan == "more":
            label = self.random.choice(self.classes)
            later = [each for each in samples if each.label == label][-self.random.choice([1, 2]) :]
            first = [each for each in samples if each not in later]
            steps = [(first, [], first), (later, self.random.choice([[], first]), samples)]
        else:
            steps = [(samples, [], samples)] * (2 if plan == "again" else 1)
        for sent, stale, stored in steps:
            files = {path: data for each in sent for path, data in each.files.items()} | self.clutter
            options = dict(self.options)
            if self.has_table:
                name, files[name], more = self.table(sent, stale)
                options |= more
            yield dict(self.random.sample(sorted(files.items()), len(files))), options, stored
