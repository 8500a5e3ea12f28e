"""Alembic runs this inside the transaction that `Database` opened."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="edgecap_version")
context.run_migrations()
