"""The decoder learns from text alone."""
