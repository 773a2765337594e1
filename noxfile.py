"""`nox` lints, checks types and tests. It runs in the current environment, so torch is installed once."""

import nox

nox.options.default_venv_backend = "none"


@nox.session
def lint(session: nox.Session) -> None:
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session
def types(session: nox.Session) -> None:
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    session.run("pytest", "--numprocesses=auto", "--maxprocesses=4", *session.posargs)


@nox.session(default=False)
def install(session: nox.Session) -> None:
    """Installs the wheel, a git URL and each library in new environments, and uses them."""
    session.run("pytest", "-m", "install", "tests/test_install.py", *session.posargs)


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """`nox -s benchmark -- DATA [NAME...]`: see docs/benchmarks.md."""
    session.run("python", "benchmarks/run.py", *session.posargs)


@nox.session(default=False)
def windows(session: nox.Session) -> None:
    """The tests under Windows' own Python and wheels, through Wine. tests/wine.py says what it needs."""
    session.run("python", "tests/wine.py", "-m", "pytest", "-rs", *session.posargs)
