"""An engine's key: from the environment, or else from the system's keychain. No file of ours holds one."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.distill.engines import registry
from callimachus.distill.engines.contract import Choice, Unavailable

_SERVICE = "callimachus"


class Key(NamedTuple):
    secret: str
    source: str


def variable(choice: Choice) -> str:
    """Also the key's name in the keychain. Empty if the engine sends no key."""
    return (choice.key_variable or registry.ENGINES[choice.name].key_variable) if registry.address(choice) else ""


def _find(name: str) -> Key | None:
    if secret := os.environ.get(name, "").strip():
        return Key(secret, "environment")
    import keyring

    try:
        secret = (keyring.get_password(_SERVICE, name) or "").strip()
    except Exception:  # Each backend has its own errors for a keychain that is locked or absent.
        return None
    return Key(secret, "keychain") if secret else None


def needed(choice: Choice) -> Key | None:
    if not (name := variable(choice)):
        return None
    if (key := _find(name)) is None:
        cause = f"there is no key for {choice.name} in the environment or an unlocked keychain"
        raise Unavailable(f"{cause}", f"set {name}, or run `callimachus engine key`")
    if not _is_plain(key.secret):
        raise Unavailable(f"{name} in the {key.source} holds characters that no key has", "copy the key again")
    return key


def store(name: str, secret: str | None) -> None:
    """None removes it."""
    import keyring

    if secret is not None and not _is_plain(secret):
        raise core.BadUsage("that is no key: it is empty or holds characters that no key has", "copy it again")
    try:
        if secret is not None:
            keyring.set_password(_SERVICE, name, secret)
        elif keyring.get_password(_SERVICE, name) is not None:
            keyring.delete_password(_SERVICE, name)
    except Exception as error:
        cause = f"the system's keychain is locked or absent ({type(error).__name__})"
        raise core.Failure(f"{cause}", f"unlock it, or keep the key in {name} in the environment") from None


def _is_plain(secret: str) -> bool:
    return bool(secret) and all("!" <= character <= "~" for character in secret)
