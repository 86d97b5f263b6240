"""Background work: recorded in the database, claimed under a lease, and run again after a crash."""
