"""Nearest centres and nearest rows."""
