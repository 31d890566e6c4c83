from library_fixtures import client, sim, waits  # noqa: F401
