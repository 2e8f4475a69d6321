"""Simulated microphone arrays, and the demo card."""

from dawnchorus.tasks.simulate import noise
from dawnchorus.tasks.simulate.noise import add_samples
from dawnchorus.tasks.simulate.scene import create_impulse_response, propagate_sound

__all__ = ["add_samples", "create_impulse_response", "noise", "propagate_sound"]
