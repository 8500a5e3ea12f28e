"""From a window to its caption. A bundle has one of the two ways."""
