"""The tables. Times are seconds since 1970 on the database's clock, the one clock that all hosts share."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

_Id = BigInteger().with_variant(Integer, "sqlite")


def _owner(name: str, target: str, primary_key: bool = False) -> Column[Any]:
    return Column(name, ForeignKey(target, ondelete="CASCADE"), nullable=False, primary_key=primary_key)


def _creation() -> list[Column[Any]]:
    return [Column("created_at", Double, nullable=False), Column("created_by", Text, nullable=False)]


def _image_columns() -> list[Column[Any]]:
    return [
        Column("digest", Text, nullable=False, index=True),
        Column("blob", Text, nullable=False, index=True),
        Column("mask_blob", Text, index=True),
        Column("frame", Integer),
        Column("file", Text, nullable=False),
        Column("label", Text),
        Column("conflicted", Boolean, nullable=False),
        Column("group", Text),
        # JSON kept as text: PostgreSQL cannot group by JSON, and most readers need not parse it.
        Column("rivals", Text, nullable=False),
        Column("splits", Text, nullable=False),
        Column("profile", Text, nullable=False),
        Column("sent_sha256", Text),
        Column("sent_mask_sha256", Text),
        Column("replaced", Text),
    ]


datasets = Table(
    "datasets",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("split_costs", JSON, nullable=False),
    *_creation(),
    sqlite_autoincrement=True,
)

images = Table(
    "images",
    metadata,
    Column("id", _Id, primary_key=True),
    _owner("dataset_id", "datasets.id"),
    *_image_columns(),
    Column("splits_hash", BigInteger, nullable=False),
    UniqueConstraint("dataset_id", "digest"),
    Index(None, "dataset_id", "id"),
    Index(None, "dataset_id", "group"),
    Index(None, "dataset_id", "label", "conflicted", "splits_hash", "id"),
    sqlite_autoincrement=True,
)

# Further paths under which an image's pixels were uploaded.
aliases = Table(
    "aliases",
    metadata,
    _owner("image_id", "images.id", primary_key=True),
    Column("file_hash", BigInteger, primary_key=True, autoincrement=False),
    Column("file", Text, nullable=False),
)

# Enough to know a deleted image if it is uploaded again, and no more.
deleted_images = Table(
    "deleted_images",
    metadata,
    _owner("dataset_id", "datasets.id", primary_key=True),
    Column("digest_hash", BigInteger, primary_key=True, autoincrement=False),
)

# One row, made with the table: the key under which DICOM patient ids are hashed.
hash_key = Table("hash_key", metadata, Column("secret", LargeBinary, nullable=False))

features = Table(
    "features",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("recipe", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
)

# Outlives what it numbers, so that a version number is never used twice.
last_versions = Table(
    "last_versions",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),
)

cost_matrices = Table(
    "cost_matrices",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("spec", JSON, nullable=False),
    *_creation(),
)

models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("blob", Text, nullable=False, index=True),
    Column("dataset", Text),
    Column("job_id", Text, unique=True),
    Column("summary", JSON, nullable=False),
    *_creation(),
    Column("manifest", Text, nullable=False),
    # Hashes of the training groups' names. Names can be guessed from those, so the model's file has none.
    Column("trained_groups", JSON(none_as_null=True)),
)

# A model's last promotion names its live version.
promotions = Table(
    "promotions",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    *_creation(),
    Index(None, "name", "id"),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("stage", Text),
    Column("progress", Double, nullable=False),
    Column("step", Integer, nullable=False),
    Column("steps", Integer, nullable=False),
    Column("curve", JSON, nullable=False),
    Column("error", Text),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text, nullable=False),
    *_creation(),
    Column("started_at", Double),
    Column("finished_at", Double, index=True),
    Column("result", JSON(none_as_null=True)),
    Column("details", Text, nullable=False),
    # The name of the dataset that it read, with which it is deleted.
    Column("dataset", Text, index=True),
    Index(None, "created_at"),
)

# The snapshot on which an unfinished job works. It keeps the blobs of deleted images alive.
job_images = Table(
    "job_images",
    metadata,
    _owner("job_id", "jobs.id", primary_key=True),
    Column("id", _Id, primary_key=True, autoincrement=False),
    *_image_columns(),
)

# A job's results, and while it runs its inputs and partial results too.
job_files = Table(
    "job_files",
    metadata,
    _owner("job_id", "jobs.id", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("blob", Text, nullable=False, index=True),
    Column("is_result", Boolean, nullable=False),
)

blobs = Table(
    "blobs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("writer", Text, nullable=False),
)

# Blobs, and the features of digests, that perhaps nothing refers to any more.
loose = Table(
    "loose",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("blob", Text, nullable=False),
    Column("digest", Text),
)

# Files in the bucket that are no blob, and are deleted when due. Until then a writer may make one a blob.
litter = Table(
    "litter",
    metadata,
    Column("name", Text, primary_key=True),
    Column("writer", Text, index=True),
    Column("due", Double, nullable=False, index=True),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    *_creation(),
    Column("revoked_at", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("cores", Integer, nullable=False),
    Column("seen_at", Double, nullable=False),
)
