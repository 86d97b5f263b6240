"""Rows as the algorithms take them: checked, scaled, weighted and sampled."""
