"""The accuracy that reports give on random labels, where nothing can be learnt.

python -m benchmarks.chance [TASK] [--runs 200] [--method auto] [--cases 20x2 60x2] [--uneven]

TASK is a task's folder. Without one, the images are noise. A case is images x classes.
"""

import argparse
from pathlib import Path
from statistics import median_low

import numpy as np

from benchmarks.tasks import Task
from texcost import read_image
from texcost.descriptors.extraction import extract
from texcost.descriptors.thumbnail import Thumbnail
from texcost.evaluation.grouping import infer_groups
from texcost.imaging.image import Image
from texcost.learning.catalogue import parse_method
from texcost.learning.training import TrainingSet, no_progress
from texcost.model.pool import auto_descriptors, families_of

MOST_IMAGES = 1500


def described(folder, rng):
    """The features and the thumbnails of the images that runs draw from, and the features' families."""
    if folder is None:
        images = [Image(rng.integers(0, 256, (32, 32), np.uint8)) for _ in range(MOST_IMAGES)]
    else:
        files = list(Task(folder).images.values())
        images = [read_image(files[row]) for row in rng.permutation(len(files))[:MOST_IMAGES]]
    sides, bands = [min(image.pixels.shape[:2]) for image in images], images[0].bands
    descriptors = auto_descriptors(bands, min(sides), median_low(sides))
    features, thumbnails = (
        np.array([np.concatenate(extract(image, chosen)) for image in images], np.float32)
        for chosen in (descriptors, [Thumbnail()])
    )
    return features, thumbnails, families_of(descriptors, bands)


def random_labels(count, classes, uneven, rng):
    """Shuffled classes of one size, or a label drawn for each image until every class has two."""
    while uneven:
        labels = rng.integers(classes, size=count)
        if np.bincount(labels, minlength=classes).min() >= 2:
            return labels
    return rng.permutation(count) % classes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--method", type=parse_method, default="auto")
    parser.add_argument("--cases", nargs="+", default=["20x2", "60x2", "60x4", "200x2"])
    parser.add_argument("--uneven", action="store_true", help="let the classes' sizes vary by chance")
    arguments = parser.parse_args()
    features, thumbnails, families = described(arguments.task, np.random.default_rng(0))
    print("| images | classes | reported | standard error | chance | share of the commonest class |")
    print("|---" * 6 + "|")
    for case in arguments.cases:
        count, classes = map(int, case.split("x"))
        rng, reported, commonest = np.random.default_rng([count, classes]), [], []
        for _ in range(arguments.runs):
            rows = rng.choice(len(features), count, replace=False)
            labels = random_labels(count, classes, arguments.uneven, rng)
            groups = infer_groups(thumbnails[rows], labels)
            training = TrainingSet(features[rows], labels, groups, 1 - np.eye(classes), 0, families)
            held_out = arguments.method.fit(training, no_progress).held_out
            reported.append((held_out.argmax(axis=1) == labels)[np.isfinite(held_out[:, 0])].mean())
            commonest.append(np.bincount(labels).max() / count)
        error = np.std(reported, ddof=1) / np.sqrt(len(reported))
        figures = (f"{each:.3f}" for each in (np.mean(reported), error, 1 / classes, np.mean(commonest)))
        print("|", " | ".join([str(count), str(classes), *figures]), "|", flush=True)


if __name__ == "__main__":
    main()
