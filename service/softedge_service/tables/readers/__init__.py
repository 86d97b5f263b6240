"""Files and records read as tables, and cells read as numbers, booleans and dates."""
