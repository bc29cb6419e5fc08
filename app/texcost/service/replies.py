"""What the service answers. The client reads the same classes, so nothing here may load the server."""

from datetime import datetime
from typing import Any, Literal

from texcost.costs.spec import CostSpec
from texcost.evaluation.comparison import Comparison
from texcost.evaluation.scores import Scores
from texcost.evaluation.significance import CostDifference
from texcost.imaging.intake import Intake
from texcost.imaging.uploads import Skipped
from texcost.model.report import Grouping, LeftOut, Tested
from texcost.model.tile_map import FailedTile, Summary, Tile
from texcost.service.vocabulary import Created, Reply

Role = Literal["predict", "train", "admin"]
"""Each role may do all that the one before it may."""


State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


Kind = Literal["train", "features", "evaluation", "comparison", "map"]


class ImageName(Reply):
    id: str
    file: str


class LabelConflict(ImageName):
    stored_file: str
    """The name under which the same pixels came first."""
    labels: list[str]


class Ingested(Reply):
    dataset: str
    added: int
    duplicates: int
    """Files whose pixels the dataset already held."""
    conflicts: int
    """Files or rows that gave stored pixels a second label. Those images stay out of training."""
    updated: int
    """Stored images whose label, group or splits changed."""
    conflicting: list[LabelConflict]
    changed: list[ImageName]
    """The images that `updated` counts."""
    corrections_kept: list[ImageName]
    """Files that came with a label, group or split that has been corrected since. The correction stands."""
    returned: list[ImageName]
    """Images that had been deleted from the dataset, and that this upload added again."""
    skipped: list[Skipped]
    notes: list[str]
    """Choices that were made on your behalf."""
    label_level: int | None
    """The folder level that was taken as the label."""
    classes: dict[str, int]
    """The whole dataset's images by label, after this upload."""
    unlabelled: int


class NamedSplit(Reply):
    train: int
    test: int
    costs: CostSpec | None
    """The split's own costs, as an Outex problem has."""


class Dataset(Created):
    name: str
    images: int
    classes: dict[str, int]
    """How many images can be trained on, by label."""
    unlabelled: int
    conflicts: int
    """Images under two labels. They stay out of training until one label is chosen."""
    groups: int
    splits: dict[str, NamedSplit]


class DatasetImage(Reply):
    id: str
    """The SHA-256 of the pixels and the mask."""
    file: str
    label: str | None
    conflicting_labels: list[str]
    """Other labels that the same pixels came with."""
    group: str | None
    splits: dict[str, Literal["train", "test"]]
    rows: int
    columns: int
    bands: int
    depth: str
    masked: bool
    sha256: str
    """Of the file as it was sent."""
    mask_sha256: str | None
    frame: int | None


class CostMatrixSummary(Created):
    name: str
    version: int
    dearest_mistake: str
    """In words, so that a transposed matrix shows at once."""


class CostMatrix(CostMatrixSummary):
    costs: CostSpec
    warnings: list[str]
    versions: list[int]
    """Every stored version of this name."""


class Entry(Reply):
    name: str
    description: str
    citation: str
    defaults: dict[str, Any]
    options: dict[str, Any]
    """The JSON Schema of the object that chooses it."""
    unavailable: str | None
    """Why it cannot be used on this server, if it cannot."""


class DescriptorEntry(Entry):
    lengths: dict[str, int] | None
    """The vector's length with default options, for `gray` and `colour` images. Null if a network decides."""


class Version(Created):
    name: str
    version: int
    live: bool
    sha256: str
    """Of the model file."""
    dataset: str | None
    """What it was trained on, or null for an imported model."""
    job_id: str | None


class VersionSummary(Version):
    method: str
    classes: int
    images: int
    cost: float | None
    """The mean held-out cost under the model's own costs."""
    cost_interval: tuple[float, float] | None
    accuracy: float | None


class Promotion(Created):
    version: int


class Published(Reply):
    model: str
    version: int
    sha256: str
    live: bool
    """Whether predictions now use this version."""
    live_version: int


class Trained(Published):
    cost: float | None
    """The mean held-out cost, or null if no image could be held out."""
    cost_interval: tuple[float, float] | None
    accuracy: float | None
    grouping: Grouping
    grouped_share: float | None = None
    """The share of the training images that were given a group."""
    costs: str | None = None
    """The stored cost matrix and its version, or null if the costs had no name."""
    split: str | None = None
    """The split whose test side was kept out of training."""
    test: Tested | None = None
    """The scores on that test side."""
    notes: list[str]


class Rescored(Reply):
    held_out: Scores | None
    dearest_mistake: str


class Job(Created):
    id: str
    kind: Kind
    subject: str
    """The model or dataset that it is about."""
    state: State
    stage: str | None
    """What it is doing, such as `features` or `search`."""
    step: int
    """How far the stage has come. In `search`, the generation."""
    steps: int
    """The most steps that the stage can take."""
    progress: float
    """From 0 to 1, over the whole job."""
    curve: list[float]
    """The genetic search's best fitness in each generation so far."""
    result: dict[str, Any] | None
    """Once it has succeeded. Each name in its `files` can be fetched from `/jobs/{id}/files/{name}`."""
    error: str | None
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")


class Exported(Reply):
    images: int
    features: int
    intake: Intake
    notes: list[str]


class ModelScores(Scores):
    model: str


class Difference(CostDifference):
    first: str
    second: str
    p_holm: float
    """`p` after Holm's correction over all pairs."""
    cheaper: str | None
    """The cheaper model, or null where chance could explain the difference."""


class Evaluation(Reply):
    images: int
    left_out: LeftOut
    costs: str | None
    models: list[ModelScores]
    differences: list[Difference]
    notes: list[str]


class Compared(Comparison):
    costs: str | None
    grouping: Grouping
    grouped_share: float | None = None
    """The share of the images that were given a group."""
    near_copies: dict[str, int] | None = None
    """For each of the dataset's own splits, the test images left out as copies of training images."""
    notes: list[str]


class Provenance(Reply):
    file: str | None
    sha256: str
    """Of the image's file."""
    model: str
    version: int
    model_sha256: str
    costs: str | None


class Mapped(Provenance):
    summary: Summary
    tiles: list[Tile | FailedTile] | None
    """Null where there are too many. `map.json` always has them."""
    notes: tuple[str, ...] = ()
    """What the request's costs ask for that this model cannot assure."""


class CostGrid(Reply):
    classes: list[str]
    matrix: list[list[float]]
    """Every cost, as `matrix[true][predicted]`."""
    review: float | None
    priors: dict[str, float]
    min_recall: dict[str, float]
    dearest_mistake: str
    warnings: list[str]


class Key(Created):
    name: str
    role: Role
    revoked_at: datetime | None


class NewKey(Key):
    key: str
    """The secret. It is shown this once."""
