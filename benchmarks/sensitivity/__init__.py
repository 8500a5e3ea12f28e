"""Fits the scores and durations behind `sensitivity` in alert rules."""
