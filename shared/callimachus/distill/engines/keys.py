"""An engine's key: from the environment, or else from the system's keychain. No file of ours holds one."""

from __future__ import annotations

import os
from typing import NamedTuple

from callimachus import core
from callimachus.distill.engines import registry
from callimachus.distill.engines.contract import EngineChoice, Unavailable

_SERVICE = "callimachus"


class Key(NamedTuple):
    secret: str
    source: str


def variable(choice: EngineChoice) -> str:
    """The environment variable for a choice's key, which is also its name in the keychain.

    It is empty if the engine sends no key.
    """
    if not registry.address(choice):
        return ""
    return choice.key_variable or registry.ENGINES[choice.name].key_variable


def _find(name: str) -> Key | None:
    if secret := os.environ.get(name, "").strip():
        return Key(secret, "environment")
    import keyring

    try:
        secret = (keyring.get_password(_SERVICE, name) or "").strip()
    except Exception:  # Each backend has its own errors for a keychain that is locked or absent.
        return None
    return Key(secret, "keychain") if secret else None


def needed(choice: EngineChoice) -> Key | None:
    """The key that a choice sends, or None if it sends none. It fails if the key is missing or malformed."""
    if not (name := variable(choice)):
        return None
    if (key := _find(name)) is None:
        cause = f"there is no key for {choice.name} in the environment or an unlocked keychain"
        raise Unavailable(cause, f"set {name}, or run `callimachus engine key`")
    if not _is_plain(key.secret):
        raise Unavailable(f"{name} in the {key.source} holds characters that no key has", "copy the key again")
    return key


def variable_in_use() -> str:
    """The variable that holds the key of the engine in use. It fails if there is no engine, or if that sends no key."""
    choice = registry.saved()
    registry.usable(choice)
    if not (name := variable(choice)):
        raise core.Failure(f"the engine {choice.name} sends no key", "a server that needs one takes --key-variable")
    return name


def store(name: str, secret: str | None) -> None:
    """Put a key in the system's keychain, or with None take it out."""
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
        raise core.Failure(cause, f"unlock it, or keep the key in {name} in the environment") from None


def _is_plain(secret: str) -> bool:
    return bool(secret) and all("!" <= character <= "~" for character in secret)
