"""Datasets remember corrections and deletions, and the server has a secret. Stored files stay as they are."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in "images", "job_images":
        for column in "sent_sha256", "sent_mask_sha256", "replaced":
            op.add_column(table, sa.Column(column, sa.Text()))
    op.create_table(
        "deleted_images",
        sa.Column("dataset_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("digest_hash", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_deleted_images_dataset_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "digest_hash", name=op.f("pk_deleted_images")),
    )
    hash_key = op.create_table("hash_key", sa.Column("secret", sa.LargeBinary(), nullable=False))
    op.bulk_insert(hash_key, [{"secret": secrets.token_bytes(32)}])
