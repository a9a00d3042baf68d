"""HMAC-signed pickles. Unpickling can run code, so the signature is verified first."""

import hmac
import os
import pickle
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streamgauge.errors import StreamgaugeError
from streamgauge.serialization import State

KEY_VARIABLE = "STREAMGAUGE_SNAPSHOT_KEY"
_MIN_KEY_LENGTH = 16


class SnapshotError(StreamgaugeError):
    """A plug-in cannot be pickled, or the signing key is missing or does not match."""


@contextmanager
def use_temporary_key() -> Iterator[None]:
    """Set a random key if there is none, for snapshots that will not outlive this block."""
    if os.environ.get(KEY_VARIABLE):
        yield
        return
    os.environ[KEY_VARIABLE] = secrets.token_hex()
    try:
        yield
    finally:
        del os.environ[KEY_VARIABLE]


def dump_signed(model: Any, path: str) -> State:
    """Pickle `model`, and sign the pickle together with `path`, the import path of its class."""
    try:
        pickled = pickle.dumps(model, protocol=5)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise SnapshotError(f"{path} cannot be pickled: {error}") from error
    return {"pickle": np.frombuffer(pickled, np.uint8), "signature": _compute_signature(pickled, path)}


def load_signed(state: State, path: str) -> Any:
    pickled = state["pickle"].tobytes()
    if not hmac.compare_digest(str(state["signature"]).encode(), _compute_signature(pickled, path).encode()):
        raise SnapshotError(
            f"the snapshot was not loaded: it is not one of {path} signed with this {KEY_VARIABLE}"
        )
    return pickle.loads(pickled)


def _compute_signature(pickled: bytes, path: str) -> str:
    key = os.environ.get(KEY_VARIABLE, "")
    if len(key) < _MIN_KEY_LENGTH:
        raise SnapshotError(
            f"snapshots of {path} are pickles, and must be signed: "
            f"set {KEY_VARIABLE} to a secret of {_MIN_KEY_LENGTH} characters or more"
        )
    return hmac.new(os.fsencode(key), path.encode() + b"\0" + pickled, "sha256").hexdigest()
