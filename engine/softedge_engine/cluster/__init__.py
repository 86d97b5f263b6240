"""The centre-based algorithms: k-means, k-medians and the fuzzy c-means family."""
