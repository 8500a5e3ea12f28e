"""Users' text, made safe for topics, logs and terminals."""
