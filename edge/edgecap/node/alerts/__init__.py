"""Alert rules: which sounds they follow, how sure they must be, and when they fire."""
