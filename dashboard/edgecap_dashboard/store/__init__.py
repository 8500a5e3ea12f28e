"""The database: its tables, the one writer of messages, and the queries."""
