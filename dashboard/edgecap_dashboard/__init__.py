"""Records what nodes publish, and serves it. Internal: use `edgecap dashboard`."""
