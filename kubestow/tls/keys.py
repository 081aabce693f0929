"""Gives Python's ssl module a key that is in memory, though it reads keys only from files."""

import os
import ssl
import sys
import tempfile


def load_key_pair(context: ssl.SSLContext, pem: bytes) -> None:
    """Load a certificate and its key. On Linux this needs no writable folder."""
    if sys.platform == "linux":
        with open(os.memfd_create("key"), "wb", buffering=0) as file:
            file.write(pem)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "key.pem")
            with open(path, "wb") as file:
                file.write(pem)
            context.load_cert_chain(path, password="")
