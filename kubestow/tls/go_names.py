"""Translates Go's names of TLS versions and cipher suites into OpenSSL's."""

import re
import ssl
from collections.abc import Iterable

_VERSIONS = {"VersionTLS12": ssl.TLSVersion.TLSv1_2, "VersionTLS13": ssl.TLSVersion.TLSv1_3}
_TLS_13_SUITES = ("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256")
_SUITE = re.compile(r"TLS_(?:(ECDHE_ECDSA_|ECDHE_RSA_)|RSA_)WITH_((?:AES|CHACHA20|3DES|RC4)_\w+)")


def tls_version(name: str) -> ssl.TLSVersion:
    if name not in _VERSIONS:
        raise ValueError(f"{name!r} is not supported; choose {' or '.join(_VERSIONS)}")
    return _VERSIONS[name]


def cipher_names(suites: Iterable[str]) -> tuple[str, ...]:
    """Those of TLS 1.3 are left out: as in Go, they are always on."""
    return tuple(_cipher_name(suite) for suite in suites if suite not in _TLS_13_SUITES)


def _cipher_name(suite: str) -> str:
    if not (match := _SUITE.fullmatch(suite)):
        raise ValueError(f"{suite!r} is not a cipher suite such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
    cipher = match[2].replace("AES_", "AES").replace("_CBC", "").replace("POLY1305_SHA256", "POLY1305")
    return f"{match[1] or ''}{cipher}".replace("_", "-")
