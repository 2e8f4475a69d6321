"""Prefect flows, which put the stages in order."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dawnchorus.flows.nightly_flow import nightly

__all__ = ["nightly"]


def __getattr__(name: str) -> Any:
    """Import Prefect only when a flow is accessed."""
    if name != "nightly":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dawnchorus.flows.nightly_flow import nightly

    return nightly
