"""The orders in which a layer's output may hold its images, channels and positions."""

from typing import Literal, get_args

Layout = Literal["channels_first", "channels_last", "tokens_first"]
"""(images, channels, positions...), (images, positions..., channels) and (tokens, images, channels)."""

LAYOUTS: tuple[Layout, ...] = get_args(Layout)
