"""Growing an ensemble's trees beside scikit-learn, and scoring a generation beside a loop over individuals.

python -m benchmarks.trees DATA

DATA holds task folders, each with images.zip, costs.csv and splits.csv.
"""

import argparse
import csv
import zipfile
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import texcost
from benchmarks.timing import best_times
from texcost.learning.ensembles import C45Ensemble, CsEnsemble, Ensemble
from texcost.learning.forest import Forest, tally, vote_costs
from texcost.learning.genetic import first_population
from texcost.learning.training import TrainingSet, class_weights, growing_costs


def read_training_set(task: Path) -> TrainingSet:
    """The default `lbp` features of the first split's training images."""
    with (task / "splits.csv").open(newline="") as table:
        rows = [row for row in csv.DictReader(table) if row["split0"] == "train"]
    with (task / "costs.csv").open(newline="") as table:
        (_, *classes), *lines = csv.reader(table)
    with zipfile.ZipFile(task / "images.zip") as archive:
        features = np.array([texcost.describe(archive.read(row["file"])) for row in rows], np.float32)
    labels = np.array([classes.index(row["label"]) for row in rows])
    costs = np.array([line[1:] for line in lines], np.float64)
    return TrainingSet(features, labels, np.arange(len(rows)), costs, seed=0)


def measure(training: TrainingSet, rounds: int) -> str:
    rng, method = np.random.default_rng(0), CsEnsemble()
    features, labels, costs = training.features, training.labels, training.costs
    subspaces = method.subspaces(features.shape[1], rng)
    row_weights = class_weights(growing_costs(costs))[labels]

    def grow(ensemble: Ensemble) -> Forest:
        return Forest.of(list(map(ensemble.grower(training), subspaces)))

    def grow_with_scikit_learn() -> None:
        for subspace in subspaces:
            tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
            tree.fit(features[:, subspace], labels, sample_weight=row_weights)

    ballots = grow(method).vote(features)
    population = first_population(method.population, method.trees, rng)

    def score_one_by_one() -> list[float]:
        return [costs[labels, tally(ballots, each, len(costs)).argmax(axis=1)].mean() for each in population]

    ours, c45, peer, generation, loop = best_times(
        lambda: grow(method),
        lambda: grow(C45Ensemble()),
        grow_with_scikit_learn,
        lambda: vote_costs(ballots, labels, costs, population),
        score_one_by_one,
        rounds=rounds,
    )
    return (
        f"{len(labels)} | {ours:.3f} | {peer:.3f} | {peer / ours:.1f}x | {c45:.3f} "
        f"| {1000 * generation:.2f} | {loop / generation:.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tasks = sorted(path.parent for path in arguments.data.glob("*/splits.csv"))
    if not tasks:
        parser.error(f"{arguments.data} holds no folder with a splits.csv")
    print("| task | rows | cs trees, s | scikit-learn, s | ratio | C4.5, s | generation, ms | vs loop |")
    print("|---" * 8 + "|")
    with threadpool_limits(1):
        for task in tasks:
            print(f"| {task.name} | {measure(read_training_set(task), arguments.rounds)} |", flush=True)


if __name__ == "__main__":
    main()
