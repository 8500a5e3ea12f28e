"""How well, how soon and how cheaply sounds are detected."""
