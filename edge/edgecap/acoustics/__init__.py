"""Levels and detections: plain functions of samples and scores.

Levels say when a sound is there, and the model says what it is. Unless a name says otherwise, the
detector counts time in steps of 0.1 s from the start of the stream. docs/using/detections.md
describes the method.
"""
