"""Teaching the shipped model from a user's captioned clips: docs/using/fine-tuning.md."""
