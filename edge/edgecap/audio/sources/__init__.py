"""Sources of sound for a node: microphones, cameras, files and standard input."""
