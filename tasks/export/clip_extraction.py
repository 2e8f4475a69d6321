"""Extract the audio around a detection. Every clip shown or played to a user is extracted here."""

from pathlib import Path

from dawnchorus.core.audio.clips import CLIP_S, Clip, DetectionRow, compute_clip_span
from dawnchorus.core.audio.reader import read_span
from dawnchorus.core.errors import AudioError
from dawnchorus.tasks.export.privacy import SpeechGuard

SPEECH_KIND = "speech"  # AudioError.kind of a clip that is withheld for privacy


def extract_clip(detection: DetectionRow, guard: SpeechGuard, *, length_s: float = CLIP_S) -> Clip:
    """Raise AudioError if the audio is unreadable, or with kind "speech" if it may contain speech."""
    path = Path(detection["path"])
    start_s, end_s = compute_clip_span(detection["start_s"], detection["end_s"], length_s)
    samples, rate_hz = read_span(path, start_s, end_s, detection["channel"], detection["recording_id"])
    if not len(samples):
        raise AudioError("unavailable", f"{path} has no audio at {start_s:.0f} s.")
    clip = Clip(samples, rate_hz, start_s)
    require_no_speech(detection, guard, start_s, clip.end_s)
    return clip


def require_no_speech(detection: DetectionRow, guard: SpeechGuard, start_s: float, end_s: float) -> None:
    position = f"near {detection['start_s']:.0f} s of {Path(detection['path']).name}"
    if guard.has_speech(detection["recording_id"], start_s, end_s):
        raise AudioError(SPEECH_KIND, f"People may be speaking {position}, so the clip is withheld.")
    if not guard.is_analysed(detection["recording_id"], start_s, end_s):
        raise AudioError(SPEECH_KIND, f"The audio {position} is not yet checked for speech. Finish its run.")
