"""Runs the review's server on this machine's loopback address, until it is interrupted."""

import errno
import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import uvicorn

from ..errors import UsageError
from . import USUAL_PORT
from .access import AccessGuard
from .page_actions import PageActions
from .routes import LANES, build_app

ADDRESS = "127.0.0.1"


def listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise UsageError(f"cannot listen on port {port}: {cause}; choose another, or leave out --port") from None
    # asyncio sets this only on sockets of its own making. Without it, an answer can lie waiting for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def has_browser() -> bool:
    """With no display, `webbrowser` would start a text browser in the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def serve(actions: PageActions, listener: socket.socket, session: dict[str, Any], browser: bool) -> None:
    link = f"http://{ADDRESS}:{listener.getsockname()[1]}/?token="
    token = secrets.token_urlsafe(24)
    ticket = secrets.token_urlsafe(24) if browser and has_browser() else None
    with suppress(KeyboardInterrupt), ExitStack() as running:
        # uvicorn answers the requests under way, and then raises the signal again.
        earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        running.callback(signal.signal, signal.SIGTERM, earlier_handler)
        actions.background.start()
        running.callback(actions.background.stop)
        lanes = {name: running.enter_context(ThreadPoolExecutor(threads, name)) for name, threads in LANES.items()}
        app = AccessGuard(build_app(actions, session, lanes), token, ticket)
        print(f"Open {link}{token}\nEach decision is saved as you make it. Ctrl+C stops the server.", flush=True)
        if ticket:
            threading.Thread(target=webbrowser.open, args=[link + ticket], daemon=True).start()
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(config).run([listener])
