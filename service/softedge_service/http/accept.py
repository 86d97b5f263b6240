"""Choosing a reply's media type by the Accept header."""

import re

from softedge_service.schemas.npz_body import NPZ

_QUALITY = re.compile(r";\s*q=([01](?:\.\d*)?)", re.ASCII)
# What HttpURLConnection sends when its caller sets nothing, and wants no web page.
_JAVA_DEFAULT = "text/html, image/gif, image/jpeg"


def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The media type that `accept` ranks highest. Where it names none of them, the first."""
    qualities = {}
    for entry in accept.lower().split(","):
        quality = _QUALITY.search(entry)
        qualities[entry.partition(";")[0].strip()] = float(quality[1]) if quality else 1.0
    if accept.startswith(_JAVA_DEFAULT):
        del qualities["text/html"]

    def rank(media_type: str) -> tuple[float, bool]:
        # Only a caller who names the archive can be expected to read one.
        patterns = (NPZ,) if media_type == NPZ else (media_type, media_type.partition("/")[0] + "/*", "*/*")
        quality = next((qualities[pattern] for pattern in patterns if pattern in qualities), 0)
        return quality, quality > 0 and media_type in qualities

    return max(offered, key=rank)
