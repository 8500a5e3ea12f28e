"""Levels and detections: plain functions of samples and scores."""
