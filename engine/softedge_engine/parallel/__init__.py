"""Blocks of rows, and the threads that work on them."""
