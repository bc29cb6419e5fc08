"""What each part of `auto` contributes: its test cost and log loss with one part taken away.

python -m benchmarks.ablation DATA [--splits 5]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median_low

import numpy as np

from benchmarks.tasks import NAMES, SPLITS, Task
from texcost import read_image
from texcost.descriptors.extraction import extract
from texcost.learning.auto import train_pool
from texcost.learning.blending import SEARCH, Contest
from texcost.learning.calibration import calibrate, softmax
from texcost.learning.training import TrainingSet, no_progress
from texcost.model.pool import auto_descriptors, families_of

WHOLE = "`auto`"


def described(task):
    """Every image of the task as one training set."""
    images = [read_image(task.images[row["file"]]) for row in task.rows]
    sides, bands = [min(image.pixels.shape[:2]) for image in images], images[0].bands
    descriptors = auto_descriptors(bands, min(sides), median_low(sides))
    features = np.array([np.concatenate(extract(image, descriptors)) for image in images], np.float32)
    classes, costs = task.costs
    labels = np.array([classes.index(row["label"]) for row in task.rows])
    groups = np.unique([row["group"] or row["file"] for row in task.rows], return_inverse=True)[1]
    return TrainingSet(features, labels, groups, costs, 0, families_of(descriptors, bands))


def without(whole, dropped):
    width = dropped.stop - dropped.start
    families = tuple(
        replace(each, start=each.start - width, stop=each.stop - width)
        if each.start > dropped.start
        else each
        for each in whole.families
        if each != dropped
    )
    return replace(whole, features=np.delete(whole.features, dropped.columns, axis=1), families=families)


def tuned(whole, train):
    """The pool, and its logits and probabilities for the test rows."""
    rows = {name: getattr(whole, name)[train] for name in ("features", "labels", "groups")}
    pool = train_pool(replace(whole, **rows), no_progress)
    chosen, calibration = pool.tune(pool.scored, SEARCH, no_progress)
    logits = pool.scorer(chosen.weights).logits(whole.features[~train])
    return pool, logits, calibration.probabilities(logits)


def variants(whole, train):
    """Each variant's name, its probabilities for the test rows, and the costs that it decides by."""
    pool, logits, probabilities = tuned(whole, train)
    yield WHOLE, probabilities, whole.costs
    yield "likeliest class, whatever the costs", probabilities, 1 - np.eye(len(whole.costs))
    yield "no final calibration", softmax(logits), whole.costs

    labels = pool.training.labels[pool.scored]
    equal = Contest.of(pool.scores[:, pool.scored], labels, pool.priors).temperatures() / len(pool.names)
    logits = pool.scorer(equal).logits(whole.features[~train])
    calibration = calibrate(pool.held_out_logits(equal, pool.scored), labels)
    yield "equal weights", calibration.probabilities(logits), whole.costs
    yield "equal weights, no final calibration", softmax(logits), whole.costs
    for family in whole.families:
        yield f"no `{family.name}`", tuned(without(whole, family), train)[2], whole.costs


def measure(task, splits):
    """By variant, the mean cost and log loss over the splits."""
    whole, scores = described(task), defaultdict(list)
    for split in splits:
        train = np.array([row[split] == "train" for row in task.rows])
        truth = whole.labels[~train]
        for name, probabilities, costs in variants(whole, train):
            cost = whole.costs[truth, (probabilities @ costs).argmin(axis=1)].mean()
            scores[name].append((cost, -np.log(probabilities[np.arange(len(truth)), truth]).mean()))
    return {name: np.mean(pairs, axis=0) for name, pairs in scores.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=len(SPLITS))
    arguments = parser.parse_args()
    results = [measure(Task(arguments.data / name), SPLITS[: arguments.splits]) for name in NAMES]
    print("| variant |", " | ".join(NAMES), "| cost ratio | log loss ratio |")
    print("|---" * (len(NAMES) + 3) + "|")
    for name in max(results, key=len):
        cells = [f"{scores[name][0]:.4f}" if name in scores else "" for scores in results]
        ratios = np.array([scores[name] / scores[WHOLE] for scores in results if name in scores])
        print("|", " | ".join([name, *cells, *(f"{geometric_mean(each):.2f}" for each in ratios.T)]), "|")


if __name__ == "__main__":
    main()
