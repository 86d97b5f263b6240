"""A Python client for the service. docs/client.md shows its use."""

from softedge_service.client.calls import Client

__all__ = ["Client"]
