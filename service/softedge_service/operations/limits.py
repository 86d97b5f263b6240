"""The stated limits on how much work one request may ask for."""

import softedge_engine as engine
from softedge_service.errors import InvalidInput, TooLarge
from softedge_service.schemas.base import Request
from softedge_service.schemas.fits import ChoosingRequest, FitRequest
from softedge_service.schemas.selection import CompareRequest, ElbowRequest
from softedge_service.schemas.trees import DivisiveRequest
from softedge_service.settings import Settings


def check_limits(request: Request, settings: Settings) -> None:
    def within(setting: str, amount: int, what: str) -> None:
        if amount > (limit := getattr(settings, setting)):
            raise TooLarge(
                f"{what} is {amount:,}, over the limit of {limit:,}. Ask for less, or raise SOFTEDGE_{setting.upper()}."
            )

    if isinstance(request, ChoosingRequest | ElbowRequest) and request.k_range:
        low, high = request.k_range
        within("max_k", high, "The top of `k_range`")
        within("max_sweep", high - low + 1, "The number of fits in `k_range`")
    if isinstance(request, FitRequest | CompareRequest) and isinstance(request.k, int):
        if request.data is not None and request.k > len(request.data):
            raise InvalidInput(f"`k` is {request.k}, but there are only {len(request.data)} rows.", "k")
        within("max_k", request.k, "`k`")
    within("max_iterations", getattr(request, "max_iterations", 0), "`max_iterations`")
    within("max_restarts", getattr(request, "restarts", None) or 0, "`restarts`")
    if isinstance(request, CompareRequest):
        algorithms = set(request.algorithms or engine.CENTER_FITS)
        within("max_sweep", len(algorithms) * len(request.seeds), "The number of `algorithms` times `seeds`")
    if isinstance(request, DivisiveRequest) and request.method == "bisecting" and isinstance(request.k, int):
        within("max_k", request.k, "`k`")
