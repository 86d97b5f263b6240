"""The routes. They translate between HTTP and the operations, and decide nothing else."""
