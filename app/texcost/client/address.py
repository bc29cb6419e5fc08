"""Which server to talk to, and with which key."""

import ipaddress
import os

import httpx

from texcost.errors import InvalidInput

DEFAULT_URL = "http://127.0.0.1:8000"


def server_url(url: str | None) -> httpx.URL:
    """Without /api/v1, which people often paste along."""
    text = (url or os.environ.get("TEXCOST_URL") or DEFAULT_URL).strip()
    try:
        parsed = httpx.URL(text.rstrip("/").removesuffix("/api/v1"))
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise InvalidInput(f"The server's URL is not like {DEFAULT_URL}, with no password and no query.")
    return parsed


def is_loopback(url: httpx.URL) -> bool:
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


def api_key(key: str | None, url: httpx.URL) -> str | None:
    """The key given, or TEXCOST_API_KEY, or the data folder's, which never leaves this machine."""
    key = key or os.environ.get("TEXCOST_API_KEY") or (_local_key() if is_loopback(url) else None)
    if key and not ((key := key.strip()).isascii() and key.isprintable()):
        raise InvalidInput("The API key holds a character that no key has. Copy it again.")
    return key


def _local_key() -> str | None:
    from texcost.service.settings import read_settings

    try:
        return read_settings().key_file.read_text()
    except (FileNotFoundError, PermissionError):
        return None
