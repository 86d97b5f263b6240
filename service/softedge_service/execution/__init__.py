"""Where and when work runs: on a thread if it is small, else in a worker process once its memory is free."""
