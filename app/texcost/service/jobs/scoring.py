"""Scoring models on labelled images that tell them nothing they were trained on."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcost.arrays import Ints
from texcost.costs.decision import DecisionRule
from texcost.evaluation.copies import copies_among
from texcost.evaluation.scores import Outcomes
from texcost.model.pipeline import Model
from texcost.model.provenance import fingerprints, group_fingerprints
from texcost.model.report import LeftOut
from texcost.service.jobs.extraction import feature_matrix, thumbnail_matrix
from texcost.service.jobs.running import Running
from texcost.service.jobs.selection import Selection


@dataclass(frozen=True)
class Unseen:
    selection: Selection
    left_out: LeftOut

    @classmethod
    def among(cls, selection: Selection, models: Collection[Model], trained_groups: Collection[int]) -> Self:
        """Without the models' training images, and the others of the groups with these fingerprints."""
        examples, known = selection.examples, set(trained_groups)
        trained_on = np.concatenate([model.trained_on for model in models])
        seen = np.isin(fingerprints(examples.digests), trained_on)
        met = {group for group in set(examples.groups) if known & group_fingerprints([group])}
        related = np.array([group in met for group in examples.groups], bool) & ~seen
        left_out = LeftOut(trained_on=seen.sum(), same_group=related.sum())
        return cls(selection.where(~seen & ~related), left_out)

    def without_copies(self, job: Running, models: Collection[Model]) -> "Unseen":
        copied = np.zeros(len(self.selection.images), bool)
        for model in models:
            thumbnails = thumbnail_matrix(job, self.selection, model.recipe.intake)
            copied |= copies_among(thumbnails, model.sketches)
        left_out = self.left_out.model_copy(update={"near_copies": int(copied.sum())})
        return Unseen(self.selection.where(~copied), left_out)

    def groups(self, job: Running, model: Model, infer_groups: bool) -> Ints:
        thumbnails = thumbnail_matrix(job, self.selection, model.recipe.intake) if infer_groups else None
        return self.selection.examples.group_numbers(thumbnails)[0]

    def outcomes(self, job: Running, model: Model, rule: DecisionRule, groups: Ints) -> Outcomes:
        examples, recipe = self.selection.examples, model.recipe
        features = feature_matrix(job, examples.digests, recipe.intake, recipe.descriptors)
        return model.outcomes(features, examples.label_numbers(model.classes), groups, rule)
