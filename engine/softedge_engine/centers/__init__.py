"""What all centre-based fits share, and the two crisp ones."""
