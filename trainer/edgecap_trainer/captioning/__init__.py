"""What every captioning model shares: its interface, the decoder, search and objectives."""
