"""Localization: the position of a sound, from its delays between microphones."""
