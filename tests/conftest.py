import os
import tempfile

from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_configure(config):
    """Keep kernels out of the user's cache. Workers and subprocesses inherit the folder."""
    if not os.environ.get("NOMMC_CACHE"):
        cache = tempfile.TemporaryDirectory(prefix="nommc-tests-", ignore_cleanup_errors=True)
        os.environ["NOMMC_CACHE"] = cache.name
        config.add_cleanup(cache.cleanup)
