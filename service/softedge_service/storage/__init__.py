"""What outlives a request: rows in a database, and the immutable files that they point to."""
