def pytest_generate_tests(metafunc):
    """Gives the tests marked with `ids.each` their ids. Those that will not run are not even collected."""
    env_ids = getattr(metafunc.function, "env_ids", None)
    if env_ids is not None:
        metafunc.parametrize("env_id", env_ids["full" if metafunc.config.getoption("--full") else "usual"])
