import argparse
import gc
import logging
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from impact_risk.service.commands.lean import NUMBA_EXTRAS, without
from impact_risk.service.errors import BadSetUp, DatabaseUnavailable

if TYPE_CHECKING:
    from fastapi import FastAPI

    from impact_risk.service.settings import Settings

_DRAIN_SECONDS = 25
_IDLE_CONNECTION_SECONDS = 75
"""Longer than a proxy keeps one, so that it never sends on a connection that is being closed."""


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("serve", help="run the HTTP service")
    parser.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default 8000")
    parser.add_argument("--workers", type=int, help="how many processes (default 1)")
    parser.add_argument("--store", type=Path, help="the model store (default: in your data folder)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    import uvicorn

    from impact_risk.service.logs import LOG_CONFIG
    from impact_risk.service.settings import load_settings

    # Workers are new processes, which read their settings from the environment.
    for name in ("host", "port", "workers", "store"):
        if (value := getattr(arguments, name)) is not None:
            os.environ[f"IMPACT_{name.upper()}"] = str(value)
    # BLAS would take every core for sampled LIME's small regression.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PROMETHEUS_DISABLE_CREATED_SERIES", "true")
    settings = load_settings()
    if settings.store.exists() and not (settings.store.is_dir() and os.access(settings.store, os.R_OK)):
        raise BadSetUp(f"The model store {settings.store} is not a folder that can be read.")
    _check_database(settings)
    with ExitStack() as stack:
        if settings.workers > 1:
            folder = stack.enter_context(TemporaryDirectory(prefix="impact-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"{__name__}:create_worker",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            root_path=settings.root_path,
            http="impact_risk.service.protocol:HttpProtocol",
            ws="none",
            lifespan="on",
            log_config=LOG_CONFIG,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
            # For a second, answers tell clients to take their next request elsewhere.
            timeout_lame_duck=1 if settings.is_networked else 0,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            timeout_worker_healthcheck=30,
        )


def create_worker() -> "FastAPI":
    # Starting makes objects that all stay. The collector is turned on again when the models are loaded.
    gc.disable()
    with without(*NUMBA_EXTRAS):
        from numba.core.registry import cpu_target

        cpu_target.target_context.refresh()  # As the first kernel would.
    from impact_risk.service.app import create_app

    logging.captureWarnings(True)
    return create_app()


def _check_database(settings: "Settings") -> None:
    from impact_risk.service.access.keys import list_keys
    from impact_risk.service.database.connections import Database

    database = Database(settings)
    try:
        with database.for_command() as connection:
            has_key = any(not key.revoked for key in list_keys(connection))
    except DatabaseUnavailable:
        if database.file:
            raise
        return  # PostgreSQL may yet come up. Until its keys are read, nobody is let in.
    if settings.is_networked and not (has_key or settings.accepts_tokens):
        raise BadSetUp(
            f"Refusing to serve {settings.public_url or settings.host} without credentials. "
            "Run `impact keys create NAME`, or set up OIDC."
        )
