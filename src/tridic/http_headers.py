"""What the crawler and the translation clients both read from a server's answer."""

import time
from email.utils import mktime_tz, parsedate_tz


def retry_after(header: str) -> float | None:
    """The seconds that a Retry-After header asks to wait, whether it gives them or a date."""
    if header.strip().replace(".", "", 1).isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return None if date is None else max(0, mktime_tz(date) - time.time())
