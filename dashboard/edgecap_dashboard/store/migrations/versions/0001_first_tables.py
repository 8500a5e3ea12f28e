"""The first tables."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("sequence_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("start_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("end_ms", sa.BigInteger(), nullable=True),
        sa.Column("phrase_id", sa.Integer(), nullable=False),
        sa.Column("level", sa.Integer(), nullable=True),
        sa.Column("fields", sa.LargeBinary(), nullable=False),
        sa.Column("acknowledged_ms", sa.BigInteger(), nullable=True),
        sa.Column("acknowledged_by", sa.Text(), nullable=True),
        sa.Column("announced", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("sequence_id", "start_seq"),
        sqlite_with_rowid=False,
    )
    op.create_index("alerts_by_level", "alerts", ["level", "start_ms"])
    op.create_index("alerts_by_phrase", "alerts", ["phrase_id", "start_ms", "source_id", "level"])
    op.create_index("alerts_by_source", "alerts", ["source_id", "start_ms", "level"])
    op.create_index("alerts_by_time", "alerts", ["start_ms"])
    op.create_index("alerts_to_announce", "alerts", ["announced"])
    op.create_table(
        "captions",
        sa.Column("sequence_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("end_ms", sa.BigInteger(), nullable=True),
        sa.Column("phrase_id", sa.Integer(), nullable=False),
        sa.Column("level", sa.Integer(), nullable=True),
        sa.Column("fields", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sequence_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_index("captions_by_level", "captions", ["level", "start_ms"])
    op.create_index(
        "captions_by_phrase", "captions", ["phrase_id", "start_ms", "source_id", "level"]
    )
    op.create_index("captions_by_source", "captions", ["source_id", "start_ms", "level"])
    op.create_index("captions_by_time", "captions", ["start_ms"])
    op.create_table(
        "detections",
        sa.Column("sequence_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("detection", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("end_ms", sa.BigInteger(), nullable=True),
        sa.Column("phrase_id", sa.Integer(), nullable=False),
        sa.Column("level", sa.Integer(), nullable=True),
        sa.Column("fields", sa.LargeBinary(), nullable=False),
        sa.Column("sound_id", sa.Integer(), nullable=False),
        sa.Column("laeq_dbfs", sa.Double(), nullable=True),
        sa.Column("lafmax_dbfs", sa.Double(), nullable=True),
        sa.Column("calibration_db", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("sequence_id", "detection"),
        sqlite_with_rowid=False,
    )
    op.create_index("detections_by_level", "detections", ["level", "start_ms"])
    op.create_index(
        "detections_by_phrase", "detections", ["phrase_id", "start_ms", "source_id", "level"]
    )
    op.create_index("detections_by_source", "detections", ["source_id", "start_ms", "level"])
    op.create_index("detections_by_time", "detections", ["start_ms"])
    op.create_index(
        "detections_open",
        "detections",
        ["source_id", "start_ms", "end_ms"],
        sqlite_where=sa.text("end_ms IS NULL"),
        postgresql_where=sa.text("end_ms IS NULL"),
    )
    op.create_table(
        "health",
        sa.Column("node", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("start_ms", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("boot", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("problems", sa.Text(), nullable=False),
        sa.Column("fields", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("node", "start_ms", "boot"),
        sqlite_with_rowid=False,
    )
    op.create_index("health_by_time", "health", ["start_ms"])
    op.create_table(
        "identity",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "levels",
        sa.Column("sequence_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("calibration_db", sa.Double(), nullable=True),
        sa.Column("laeq", sa.LargeBinary(), nullable=False),
        sa.Column("lafmax", sa.LargeBinary(), nullable=False),
        sa.Column("time_doubtful", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("sequence_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_index("levels_by_source", "levels", ["source_id", "start_ms"])
    op.create_index("levels_by_time", "levels", ["start_ms"])
    op.create_table(
        "nodes",
        sa.Column("node", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("boot", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("arrived_ms", sa.BigInteger(), nullable=False),
        sa.Column("health", sa.LargeBinary(), nullable=True),
        sa.Column("announced_silent", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("node"),
    )
    op.create_table(
        "notices",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("address_digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("notices_by_address", "notices", ["address_digest", "id"])
    op.create_table(
        "phrases",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("caption", sa.Text(), nullable=True),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("sounds", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest", name="phrases_key"),
    )
    op.create_table(
        "receipts",
        sa.Column("sequence_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("sequence_id", "seq"),
        sqlite_with_rowid=False,
    )
    op.create_index("receipts_by_time", "receipts", ["start_ms"])
    op.create_table(
        "rejections",
        sa.Column("cause", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("cause"),
    )
    op.create_table(
        "sequences",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=False),
        sa.Column("boot", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("first_seq", sa.BigInteger(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("longest_ms", sa.BigInteger(), nullable=False),
        sa.Column("latest_ms", sa.BigInteger(), nullable=False),
        sa.Column("arrived_ms", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("source_id", "boot", "kind", name="sequences_key"),
    )
    op.create_table(
        "sessions",
        sa.Column("slot", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("alive_ms", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("slot"),
    )
    op.create_table(
        "sounds",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("audioset_id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("audioset_id", "label", name="sounds_key"),
    )
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("node", "source", name="sources_key"),
    )
    op.create_table(
        "statuses",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("boot", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("start_ms", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("statuses_by_node", "statuses", ["node", "start_ms"])
    op.bulk_insert(sa.table("identity", sa.column("name")), [{"name": secrets.token_hex(4)}])
