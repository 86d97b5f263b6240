"""Trials of a real server on loopback: crashes, latency and load. Each stops by itself, and exits with 1 on a fault."""
