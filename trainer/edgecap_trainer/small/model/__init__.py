"""The shipped model: an encoder, a choice of sounds, and a decoder that names only those."""
