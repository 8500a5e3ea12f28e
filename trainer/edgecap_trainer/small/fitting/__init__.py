"""Fits the chances and thresholds by which sounds are chosen, for any encoder or tagger."""
