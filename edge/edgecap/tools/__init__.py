"""What an operator runs beside a node: doctor, bench, demo, watch, and captions for files."""
