"""The papers' model, and how it is trained."""
