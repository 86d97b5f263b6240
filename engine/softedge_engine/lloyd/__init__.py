"""Lloyd's iteration, which moves each centre to its rows, and the ways to speed it up."""
