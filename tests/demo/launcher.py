"""Usage: launcher.py TUNNEL_URL [OPTION ...]

Runs the app with a stub of the tunnel. Each distinct photo is analyzed once, since most tests upload the same one.
"""

import hashlib
import sys

import gradio.networking
from cachetools import cached

from demo.launch import main
from shature.perception.analyser import Analyser


def get_cache_key(_, photo, **options):
    return hashlib.sha256(photo.pixels.tobytes()).digest(), photo.size, options.get("index", 0)


if __name__ == "__main__":
    tunnel_url, *arguments = sys.argv[1:]
    gradio.networking.setup_tunnel = lambda **_: tunnel_url
    for name in ("__call__", "analyse_reference"):
        setattr(Analyser, name, cached({}, get_cache_key)(getattr(Analyser, name)))
    main(arguments)
