"""`reporting ui`."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from ..errors import check_installed
from . import choosing
from .output import remark


@click.command("ui")
@choosing.folders
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: the first free one from 7117.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Listen there. Default: this machine only.")
@click.option("--allow-host", "proxies", metavar="NAME", multiple=True, help="The name of a proxy in front of it.")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def command(folders: tuple[str, ...], port: int | None, host: str, proxies: tuple[str, ...], no_browser: bool) -> None:
    """Watch and compare runs in a browser, live.

    FOLDER is a base_dir, a runs folder, a run, a pattern or a mirror's URL, or a folder of TensorBoard's or wandb's; by
    default, the working directory. Nothing in it is changed.
    """
    check_installed("reporting ui", "ui", "starlette", "uvicorn", "numpy")
    from ..dashboard.following import Following
    from ..dashboard.server import Server

    following = Following(folders or ["."])
    server = Server(following, host, port, proxies)
    click.echo(server.url)
    remark("Whoever has this URL can read the runs. Ctrl-C stops the server.")
    if not server.is_on_loopback:
        remark("Other machines can connect, and nothing is encrypted. An ssh tunnel is safer.")
    following.start()
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if not no_browser and _has_browser():
            # Every user can read a browser's command line, so the token reaches it in a private file.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reporting-ui-")), "open.html")
            path.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(server.url)}">')
            threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        server.serve()


def _has_browser() -> bool:
    """Without a display, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
