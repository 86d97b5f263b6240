from hypothesis import HealthCheck, settings

import softedge_engine
from softedge_engine.parallel import polling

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
    polling.warm_up()  # Or a test of memory could count its compiling, which a small trial call does not set off.
