from hypothesis import HealthCheck, settings

import softedge_engine

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """Parallel workers share the compiling, which each would otherwise do by itself."""
    if hasattr(session.config, "workerinput"):
        softedge_engine.warm_up()
