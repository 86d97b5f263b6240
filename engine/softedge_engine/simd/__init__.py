"""The compiler's set-up, and the vector types and arithmetic that kernels are written in."""
