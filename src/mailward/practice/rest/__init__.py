"""Gmail's REST API, version 1."""

from mailward.practice.rest.api import RestApi

__all__ = ["RestApi"]
