"""What each column of a table is for, and how much it counts."""
