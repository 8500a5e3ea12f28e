"""The API, and the pages that use it."""
