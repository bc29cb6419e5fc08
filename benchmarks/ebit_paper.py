"""The E-BiT paper's descriptors x classifiers and its invariance table, over HTTP, beside its own figures."""

import argparse
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.papers import accuracy, add_output_option, compare, show, table, timed, upload, wins
from benchmarks.server import answer, temporary_server

AUTHORS = {"variant": "bitdesc", "preprocess": True}
DESCRIPTORS = {name: {"name": name} for name in ("lbp", "glcm", "haralick")} | {
    name: {"name": name, **AUTHORS} for name in ("bit", "ebit")
}
METHODS = ("xgboost", "hist-boosting", "lightgbm", "super-learner", "knn", "svm")
RUNS = 10
ARCHIVES = {
    "kth-tips": "kth-tips/images.zip",
    "outex": "Outex_TC_00024.zip",
    "colorectal": "colorectal/images.zip",
    "colour-sample": "colorectal-colour-sample.zip",
}


@dataclass(frozen=True)
class Experiment:
    dataset: str
    protocol: dict
    options: dict
    """By method, where the paper states any."""
    published: dict
    """By descriptor, accuracies in the order of METHODS."""

    def method(self, name):
        return {"name": name, **self.options.get(name, {})}

    def published_for(self, descriptor, method):
        return self.published[descriptor][METHODS.index(method)] if descriptor in self.published else None


EXPERIMENTS = {
    "kth-tips": Experiment(
        "kth-tips",
        {"test_fraction": 0.3, "repeats": RUNS},
        {"knn": {"k": 1}, "svm": {"c": 1.7}},
        {
            "lbp": (None, 59.51, 57.18, 64.83, 58.26, 61.78),
            "glcm": (None, 83.12, 86.00, 86.83, 74.89, 79.83),
            "haralick": (None, 88.83, 90.94, 93.00, 89.71, 94.89),
            "bit": (None, 92.59, 94.65, 95.41, 95.49, 97.87),
            "ebit": (None, 94.77, 94.50, 96.45, 96.51, 98.92),
        },
    ),
    "outex": Experiment(
        "outex",
        {"name": "splits"},
        {"knn": {"k": 5}, "svm": {"c": 1.3}},
        {
            "lbp": (None, 57.80, 57.35, 83.21, 48.20, 82.41),
            "glcm": (None, 94.13, 95.52, 94.29, 94.37, 94.06),
            "haralick": (None, 96.69, 96.53, 95.50, 96.92, 96.71),
            "bit": (None, 99.68, 98.53, 99.53, 99.83, 99.88),
            "ebit": (None, 100.0, 99.72, 100.0, 99.69, 100.0),
        },
    ),
    "colorectal-5": Experiment("colorectal", {"folds": 5}, {}, {"ebit": (*[None] * 5, 93.27)}),
    "colorectal-10": Experiment(
        "colorectal",
        {"folds": 10},
        {},
        {
            "bit": (90.50, 90.71, 90.23, 92.52, 83.70, 90.98),
            "ebit": (91.59, 90.91, 93.27, 93.59, 87.39, 94.11),
        },
    ),
}

READINGS = {
    f"ebit, {variant}{', preprocessed' * preprocess}": {
        "name": "ebit",
        "variant": variant,
        "preprocess": preprocess,
    }
    for variant in ("bitdesc", "ecology")
    for preprocess in (True, False)
} | {"lbp, riu2, radius 1": {"name": "lbp", "mapping": "riu2", "radii": [1]}}


def shuffled(pixels):
    return np.random.default_rng(0).permutation(pixels.reshape(-1, *pixels.shape[2:])).reshape(pixels.shape)


TRANSFORMS = {
    "original": lambda pixels: pixels,
    "90°": np.rot90,
    "180°": lambda pixels: np.rot90(pixels, 2),
    "horizontal": np.fliplr,
    "vertical": np.flipud,
    "shuffled": shuffled,
    "50%": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
}
# Each index of the original and of its half-size copy: in Table 4 (a texture), then in Table 5 (tissue).
PUBLISHED_INDICES = {
    "brillouin": ((9.6646, 8.2780), (10.3017, 8.9275)),
    "strong": ((0.0364, 0.0372), (0.0509, 0.0477)),
    "simpson": ((0.9999, 0.9998), (1.0, 0.9999)),
    "enspie": ((16263.1, 4064.3), (30136.5, 7631.3)),
    "chao1": ((16384, 4096), (30625, 7744)),
    "gini": ((0.0493, 0.0503), (0.0703, 0.0663)),
    "mcintosh_dominance": ((0.9999, 0.9997), (1.0001, 1.0001)),
    "heip": ((0.9963, 0.9962), (0.9921, 0.9928)),
    "pielou": ((0.9996, 0.9995), (0.9992, 0.9992)),
    "simpson_evenness": ((0.9926, 0.9923), (0.9840, 0.9850)),
}


def stored(http, data, dataset):
    """The dataset's name, once its archive is uploaded."""
    if http.get(f"/datasets/{dataset}").status_code == 404:
        upload(http, dataset, [("images.zip", (data / ARCHIVES[dataset]).read_bytes())])
    return dataset


def accuracies(http, name, asked):
    """A job per classifier, so that Holm's correction runs over the descriptors that it compares."""
    experiment, methods, descriptors, comparisons = EXPERIMENTS[name], asked.methods, asked.descriptors, {}
    protocol = experiment.protocol | ({"repeats": asked.runs} if "repeats" in experiment.protocol else {})
    for method in methods:
        comparisons[method] = compare(
            http,
            [experiment.method(method)],
            [DESCRIPTORS[descriptor] for descriptor in descriptors],
            dataset=stored(http, asked.data, experiment.dataset),
            protocol=protocol,
        )
    figures = [
        [
            descriptor,
            *(
                accuracy(comparison["results"][row], experiment.published_for(descriptor, method))
                for method, comparison in comparisons.items()
            ),
        ]
        for row, descriptor in enumerate(descriptors)
    ]
    beaten = [wins(comparison, "accuracy", descriptors) for comparison in comparisons.values()]
    verdicts = [[name, *(", ".join(column[name]) or "-" for column in beaten)] for name in descriptors]
    show(
        asked.out,
        name,
        f"### {name}, {json.dumps(protocol)}",
        table(["accuracy, %", *methods], figures),
        table(["more accurate than", *methods], verdicts),
        **comparisons,
    )


def readings(http, data, out):
    """How much hangs on what the paper leaves open, and on the colour that our large sets lack."""
    kth = EXPERIMENTS["kth-tips"]
    methods = {
        "knn": kth.method("knn"),
        "svm": kth.method("svm"),
        "RBF svm": kth.method("svm") | {"kernel": "rbf"},
    }

    def run(descriptors, dataset, **request):
        request |= {"dataset": stored(http, data, dataset), "protocol": kth.protocol}
        return compare(http, methods.values(), descriptors, **request)

    comparisons = {
        f"kth-tips: {name}": run([each], dataset="kth-tips") for name, each in READINGS.items()
    } | {
        f"colour sample in {words}: {name}": run([DESCRIPTORS[name]], dataset="colour-sample", colour=colour)
        for name in ("bit", "ebit")
        for words, colour in (("gray", "gray"), ("colour", "auto"))
    }
    rows = [[name, *map(accuracy, comparison["results"])] for name, comparison in comparisons.items()]
    show(out, "readings", "### Other readings", table(["accuracy, %", *methods], rows), **comparisons)


def first_image(path):
    with zipfile.ZipFile(path) as archive:
        name = min(name for name in archive.namelist() if name.endswith((".png", ".tif")))
        return name, cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_ANYCOLOR)


def transformed_vectors(http, pixels, descriptor):
    """The values' names, and each transform's vector."""
    files = [
        ("file", (f"{number}.png", cv2.imencode(".png", transform(pixels))[1].tobytes()))
        for number, transform in enumerate(TRANSFORMS.values())
    ]
    reply = answer(http.post("/features", params={"descriptor": json.dumps(descriptor)}, files=files))
    return reply["names"], dict(
        zip(TRANSFORMS, (np.array(i["values"]) for i in reply["images"]), strict=True)
    )


def invariance(http, data, out):
    paragraphs = []
    for number, dataset in enumerate(("kth-tips", "colour-sample")):
        file, pixels = first_image(data / ARCHIVES[dataset])
        names, vectors = transformed_vectors(http, pixels, DESCRIPTORS["ebit"])
        rows = []
        for index, published in PUBLISHED_INDICES.items():
            values = [vector[names.index(f"ebit.gray.{index}")] for vector in vectors.values()]
            shown = [f"{value:.{1 if value > 100 else 4}f}" for value in (*values, *published[number])]
            rows.append([index, *shown])
        changes = []
        for preprocess in False, True:
            _, vectors = transformed_vectors(http, pixels, DESCRIPTORS["ebit"] | {"preprocess": preprocess})
            original = vectors.pop("original")
            changed = [str(np.count_nonzero(vector != original)) for vector in vectors.values()]
            changes.append(["preprocessed" if preprocess else "not preprocessed", *changed])
        paragraphs += [
            f"### Invariance, {file}",
            table(["index", *TRANSFORMS, "published original", "published 50%"], rows),
            table([f"values changed, of {len(names)}", *vectors], changes),
        ]
    show(out, "invariance", *paragraphs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(ARCHIVES.values())}")
    choices = {
        "tables": ["invariance", "readings", *EXPERIMENTS],
        "methods": METHODS,
        "descriptors": DESCRIPTORS,
    }
    for option, names in choices.items():
        parser.add_argument(f"--{option}", nargs="+", choices=names, default=list(names), help="default: all")
    parser.add_argument("--runs", type=int, default=RUNS, help="how many of the kth-tips splits to run")
    add_output_option(parser)
    arguments = parser.parse_args()
    data, out = arguments.data, arguments.out
    if missing := [str(data / archive) for archive in ARCHIVES.values() if not (data / archive).is_file()]:
        parser.error(f"not found: {', '.join(missing)}")
    with temporary_server() as server, timed(server, "In all"):
        for name in arguments.tables:
            with timed(server, name):
                if name == "invariance":
                    invariance(server.http, data, out)
                elif name == "readings":
                    readings(server.http, data, out)
                else:
                    accuracies(server.http, name, arguments)


if __name__ == "__main__":
    main()
