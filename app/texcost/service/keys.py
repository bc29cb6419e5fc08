"""API keys and their roles."""

import hashlib
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from texcost.errors import Conflict, Forbidden, InvalidInput, NotFound, Unauthorized
from texcost.service.core import Service
from texcost.service.replies import Key, NewKey, Role
from texcost.service.settings import Settings
from texcost.service.vocabulary import Name, Page, Paging, Request
from texcost.storage import keys

_RANKS: dict[Role, int] = {"predict": 0, "train": 1, "admin": 2}
_FIRST_KEY = "admin"
_TRUST_SECONDS = 0.5


class KeyRequest(Request):
    name: Name
    """Who or what uses the key. It is recorded with everything that the key creates."""
    role: Role


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise Forbidden(f"The key '{self.name}' has the role '{self.role}', and this needs '{role}'.")


class Keyring:
    """Finds who holds a key, and remembers the answer briefly so that most requests need no query."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._trusted: dict[str, tuple[Caller, float]] = {}

    def remembered(self, secret: str) -> Caller | None:
        caller, until = self._trusted.get(_hash(secret), (None, 0))
        return caller if time.monotonic() < until else None

    def look_up(self, secret: str) -> Caller:
        until = time.monotonic() + _TRUST_SECONDS
        with self._service.database.read() as connection:
            row = keys.with_hash(connection, _hash(secret))
        if row is None or row.revoked_at is not None:
            raise Unauthorized("The API key is unknown or revoked.")
        caller = Caller(row.name, row.role)
        self._trusted[row.hash] = caller, until
        return caller


def given_key(settings: Settings) -> str | None:
    """TEXCOST_API_KEY. One that no client could send would lock everyone out."""
    secret = settings.api_key.get_secret_value().strip() if settings.api_key else None
    if secret is not None and not _can_be_sent(secret):
        raise InvalidInput("TEXCOST_API_KEY must be printable ASCII, and not blank.")
    return secret


def install_first_key(service: Service) -> str | None:
    """Returns TEXCOST_API_KEY, or else the data folder's key, if that key is in force.

    A TEXCOST_API_KEY that the database has never held becomes the key "admin", and retires the one before.
    The folder's key replaces none, since it may be one that was retired.
    """
    file, given = service.settings.key_file, given_key(service.settings)
    with service.database.write() as connection:
        kept = file.read_text(errors="replace").strip() if file.exists() else ""
        before, secret = keys.named(connection, _FIRST_KEY), given or kept
        if before is None and not _can_be_sent(secret):
            _write_privately(file, secret := _new_secret())
        if (given or before is None) and keys.with_hash(connection, _hash(secret)) is None:
            if before:
                keys.retire(connection, before.hash, _FIRST_KEY)
            keys.add(connection, _FIRST_KEY, _hash(secret), "admin", _FIRST_KEY)
        # The printed advice copies the file into TEXCOST_API_KEY, where an unknown key would pass for new.
        if kept and keys.with_hash(connection, _hash(kept)) is None:
            keys.retire(connection, _hash(kept), _FIRST_KEY)
        row = keys.with_hash(connection, _hash(secret))
    if given and given != kept and before and before.hash == _hash(kept) and row and row.name == _FIRST_KEY:
        with suppress(OSError):
            file.unlink()
    return secret if row and row.revoked_at is None else None


def _can_be_sent(secret: str) -> bool:
    return bool(secret) and secret.isascii() and secret.isprintable()


def _write_privately(file: Path, secret: str) -> None:
    draft = file.with_suffix(".new")
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
        print(secret, file=opened, flush=True)
        os.fsync(opened.fileno())
    draft.replace(file)


def create(service: Service, request: KeyRequest, caller: Caller) -> NewKey:
    secret = _new_secret()
    with service.database.write() as connection:
        if request.name == _FIRST_KEY or keys.named(connection, request.name):
            raise Conflict(f"There is or was a key named '{request.name}'. Choose another name.")
        keys.add(connection, request.name, _hash(secret), request.role, caller.name)
        return NewKey(key=secret, **dict(Key.model_validate(keys.named(connection, request.name))))


def listed(service: Service, paging: Paging) -> Page[Key]:
    with service.database.read() as connection:
        rows, total = keys.listed(connection, paging.limit, paging.offset)
    return Page[Key](items=rows, total=total)


def revoke(service: Service, name: str) -> None:
    """When this returns, no process accepts the key."""
    with service.database.write() as connection:
        if keys.named(connection, name) is None:
            raise NotFound(f"There is no key named '{name}'.")
        if list(keys.active_admins(connection)) == [name]:
            raise Conflict(f"'{name}' is the last admin key. Create another before you revoke it.")
        keys.revoke(connection, name)
    time.sleep(_TRUST_SECONDS)


def _new_secret() -> str:
    return f"tc_{secrets.token_urlsafe(32)}"


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
