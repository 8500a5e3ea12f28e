"""The encoder learns from audio: a teacher, true labels and mixtures."""
