"""Choosing k, and choosing an algorithm."""
