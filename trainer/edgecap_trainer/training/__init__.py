"""What every recipe shares: the loop, the run folder, hardware and curves."""
