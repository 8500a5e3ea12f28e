"""From the broker to the database, and the chores that one process does for all."""
