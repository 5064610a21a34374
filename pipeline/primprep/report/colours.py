"""The scale of effects. It darkens all the way, so it reads without colour vision, and in grey."""

import numpy as np

_STOPS = np.array([(240, 242, 245), (254, 227, 160), (250, 175, 75), (221, 104, 22), (140, 45, 4)])


def effect_colour(effect: float, strength: float = 1) -> str:
    """`strength` under 1 mixes it with white, for a tint that dark text can stand on."""
    places = np.linspace(0, 1, len(_STOPS))
    channels = (np.interp(effect, places, channel) for channel in _STOPS.T)
    return "#" + "".join(f"{round(255 - strength * (255 - value)):02x}" for value in channels)


def effect_tint(effect: float) -> str:
    """The lighter part of the scale, which keeps its hue where a paler dark brown would not."""
    return effect_colour(0.55 * effect, 0.9)
