"""Recordings made earlier, published under the times at which they were made."""
