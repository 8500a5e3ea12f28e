"""The dashboard's speed and size."""
