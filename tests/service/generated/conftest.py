collect_ignore = ["use_client.py"]  # It runs in the generator's environment.
