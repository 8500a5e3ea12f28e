"""Noise figures from what is stored. Levels are averaged as energy, never as decibels."""
