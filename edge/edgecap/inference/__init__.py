"""Runs a model bundle: features, the window, the choice of sounds, search and backends."""
