"""Tells a URL from a path, and keeps the passwords in one out of messages."""

from __future__ import annotations

import re

_MASK = "***"
_URL = re.compile(r"(\w+::?)*?(?P<scheme>[\w+]{2,})://")
_COLLAPSED_URL = re.compile(r"(\w+::?)*[\w+]{2,}:/")
"""`pathlib` turns the two slashes of a URL into one."""
_PASSWORD = re.compile(
    r"(?P<before>:/{1,2}[^\s:/]*:|\bthin:[^\s/]+/)(\S+|[^@/\n]+)(?=@)"
    r"|(?P<key>(?i:passw(or)?d|pwd|[?&][\w-]*(secret|token|key|sig|signature))(=|%3[Dd]))"
    r"""('[^']*'|"[^"]*"|\{[^}]*\}|[^\s&;]+)"""
)
"""After a user's name, or as a setting in a query or a connection string."""
_USER_AND_QUERY = re.compile(r"(?<=://)[^?#]*@|\?.*")


def url_scheme(source: str) -> str | None:
    """The scheme of a URL, such as "s3", or None for a path."""
    match = _URL.match(source)
    return match["scheme"] if match else None


def is_url(path: str) -> bool:
    """Whether something that was given as a path is a URL."""
    return bool(_COLLAPSED_URL.match(path))


def without_passwords(text: str) -> str:
    """Any text, with the passwords of its URLs and connection strings masked."""
    return _PASSWORD.sub(lambda found: f"{found['before'] or found['key']}{_MASK}", text)


def without_user_or_query(text: str) -> str:
    """Any text without its URLs' users and queries, which may be tokens or signatures."""
    return _USER_AND_QUERY.sub("", without_passwords(text))


def public_name(address: str) -> str:
    """A path or a URL as messages give it."""
    return without_user_or_query(address) if url_scheme(address) else without_passwords(address)
