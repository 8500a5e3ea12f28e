"""A made-up town, heard by real nodes and the real model."""
