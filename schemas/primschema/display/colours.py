"""The colour scale for effects. It darkens steadily, so it also reads without colour vision."""

import numpy as np

_STOPS = np.array([(240, 242, 245), (254, 227, 160), (250, 175, 75), (221, 104, 22), (140, 45, 4)])


def effect_colour(effect: float, strength: float = 1) -> str:
    """The CSS colour of an effect from 0 to 1. A `strength` under 1 mixes it with white."""
    places = np.linspace(0, 1, len(_STOPS))
    channels = (np.interp(effect, places, channel) for channel in _STOPS.T)
    return "#" + "".join(f"{round(255 - strength * (255 - value)):02x}" for value in channels)


def effect_tint(effect: float) -> str:
    """A background for dark text, taken from the lighter half of the scale."""
    return effect_colour(0.55 * effect, 0.9)
