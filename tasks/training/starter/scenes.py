"""Batches of scenes for the LCC. Tracks are rendered once, and their mel power is mixed again for every step."""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dawnchorus.models.lcc import grid
from dawnchorus.models.lcc.grid import BACKGROUND_FRAMES, CELL_S, CELL_SIZE, FRAME_S
from dawnchorus.tasks.training.starter.corpus import compute_power
from dawnchorus.tasks.training.starter.tracks import Track, TrackSampler

SCENE_S = BACKGROUND_FRAMES * FRAME_S
COLUMN_COUNT = BACKGROUND_FRAMES // CELL_SIZE
SINGER_COUNT = 7  # slots in a scene, of which the first belongs to its background
MAX_VOCALIZATIONS = 14  # of one track; more do not fit with JOIN_GAP_S between them
NATURAL_SHARE = 0.35
_JOB_SIZE = 200
_samplers: list[TrackSampler] = []


class Tracks(NamedTuple):
    decibels: Tensor  # uint8 [n, bands, frames]: half decibels below the track's peak, or its mixture's
    boxes: Tensor  # [n, MAX_VOCALIZATIONS, 4]: seconds and mel positions
    box_indices: Tensor  # uint8 [n, columns]: the vocalization that each column belongs to
    is_bird: Tensor
    max_snr_db: Tensor


class TrackPool(NamedTuple):
    singers: Tracks
    backgrounds: Tracks  # a mixture's `is_bird` means that it may contain unlabelled birds
    background_singers: Tracks


class Batch(NamedTuple):
    mel: Tensor
    background: Tensor
    owner: Tensor  # [n, rows, columns]: the slot with the most power in each cell
    foreground: Tensor  # the share of the cell's power that belongs to singers
    dominance: Tensor  # the share that belongs to `owner`
    is_ignored: Tensor  # an unlabelled bird may be there
    box_index: Tensor  # [n, rows, columns] into `boxes`
    boxes: Tensor  # [n, SINGER_COUNT * MAX_VOCALIZATIONS, 4]
    track_id: Tensor  # [n, SINGER_COUNT]
    is_bird: Tensor  # [n, SINGER_COUNT]


def render_pool(sampler: TrackSampler, singer_count: int, worker_count: int, device: str) -> TrackPool:
    seeds = range(max(singer_count // _JOB_SIZE, 1))
    with ProcessPoolExecutor(worker_count, get_context("spawn"), _set_sampler, (sampler,)) as pool:
        parts = list(pool.map(_render_job, seeds))
    return TrackPool(*(_stack_tracks(chain(*jobs), device) for jobs in zip(*parts, strict=True)))


def _set_sampler(sampler: TrackSampler) -> None:
    _samplers.append(sampler)


def _render_job(seed: int) -> tuple[list[tuple], list[tuple], list[tuple]]:
    rng, (sampler,) = np.random.default_rng(seed), _samplers
    singers = [_encode_track(sampler.draw_singer(rng, SCENE_S)) for _ in range(_JOB_SIZE)]
    backgrounds, background_singers = [], []
    for _ in range(_JOB_SIZE // 4):
        if is_natural := rng.random() < NATURAL_SHARE:
            mixture, singer = sampler.draw_excerpt(rng, SCENE_S)
        else:
            mixture = sampler.draw_background(rng, SCENE_S)
            singer = Track(mixture * 0, np.zeros((0, 4)))
        backgrounds.append(_encode_track(Track(mixture, np.zeros((0, 4)), is_bird=is_natural)))
        background_singers.append(_encode_track(singer, grid.compute_mel(compute_power(mixture)).max()))
    return singers, backgrounds, background_singers


def _encode_track(track: Track, peak: float | None = None) -> tuple:
    mel = grid.compute_mel(compute_power(track.samples))
    decibels = np.rint(-20 * np.log10(mel / ((peak or mel.max()) + 1e-30) + 1e-14)).clip(0, 255).astype(np.uint8)
    retained = track.boxes[:MAX_VOCALIZATIONS]
    boxes = np.zeros((MAX_VOCALIZATIONS, 4), np.float32)
    boxes[: len(retained)] = np.hstack([retained[:, :2], grid.convert_hz_to_position(retained[:, 2:]).clip(0, 1)])
    # Reverberation belongs to the vocalization before it.
    borders_s = 0.2 * retained[:-1, 1] + 0.8 * retained[1:, 0]
    indices = np.searchsorted(borders_s, (np.arange(COLUMN_COUNT) + 0.5) * CELL_S).astype(np.uint8)
    return decibels, boxes, indices, track.is_bird, np.float32(track.max_snr_db)


def _stack_tracks(rows: Iterable[tuple], device: str) -> Tracks:
    return Tracks(*(torch.from_numpy(np.stack(column)).to(device) for column in zip(*rows, strict=True)))


def _decode_power(decibels: Tensor) -> Tensor:
    return torch.exp(decibels.float() * (-np.log(10) / 20))


def estimate_background(mel: Tensor) -> Tensor:
    """Return [n, bands, 1]: the quantile that the pipeline computes around each frame."""
    means = functional.avg_pool1d(mel, grid.BACKGROUND_MEAN_FRAMES).sort(dim=2).values
    return means[:, :, int(grid.BACKGROUND_QUANTILE * means.shape[2]), None]


def draw_batch(pool: TrackPool, size: int) -> Batch:
    """Put each singer in two scenes, as if at two microphones."""
    device = pool.singers.decibels.device
    uniform = partial(torch.rand, device=device)
    scene = torch.randint(len(pool.backgrounds.decibels), (size,), device=device)
    half = torch.randint(len(pool.singers.decibels), (size // 2, SINGER_COUNT - 1), device=device)
    track = torch.cat([half, half.flatten()[uniform(half.numel()).argsort()].view_as(half)])
    mixture = _decode_power(pool.backgrounds.decibels[scene])
    subject = torch.minimum(_decode_power(pool.background_singers.decibels[scene]), mixture)
    noise = estimate_background(mixture)
    noise = torch.maximum(noise, noise[:, 16:64].mean(1, keepdim=True) * 10 ** (-2 * uniform(size, 1, 1)))
    is_natural = pool.backgrounds.is_bird[scene]

    singers = _decode_power(pool.singers.decibels[track])
    peak_ratio = (functional.avg_pool2d(singers, (1, 2)).amax(3) / noise[:, None, :, 0]).amax(2)
    snr_db = 8 + uniform(size, 1) * 16 + uniform(*track.shape) * uniform(size, 1) * 36
    snr_db = torch.minimum(snr_db, pool.singers.max_snr_db[track] + 2)
    presence = (0.15 + 0.7 * uniform(size, 1)) * torch.where(is_natural, 0.45, 1.0)[:, None]
    is_present = (uniform(*track.shape) < presence) & (pool.singers.boxes[track][:, :, 0, 1] > 0)
    singers = singers * (is_present * 10 ** (snr_db / 10) / peak_ratio)[:, :, None, None]

    # Added noise makes a natural recording's subject faint.
    extra = (uniform(size, 1, 1) < 0.4) * is_natural[:, None, None] * 10 ** (uniform(size, 1, 1) * 2.2) * noise
    residual = mixture - subject + extra * -uniform(2, *mixture.shape).clamp(min=1e-6).log().mean(0)
    bands = torch.arange(grid.BAND_COUNT, device=device)[:, None]
    top_band = torch.where(uniform(size, 1, 1) < 0.25, 55 + 41 * uniform(size, 1, 1), 99)
    tilt = uniform(size, 1, 1) * 3 * (bands / 96 - 0.5) * (uniform(size, 1, 1) - 0.5)
    response = 10 ** (-1.5 * (bands - top_band).clamp(0, 5)) * 10**tilt
    sources, residual = torch.cat([subject[:, None], singers], 1) * response[:, None], residual * response
    mel = sources.sum(1) + residual
    background = estimate_background(mel)
    empty_floor = background[:, 16:64].sort(dim=1).values[:, 24, None] * grid.EMPTY_BAND_SHARE
    background = background.maximum(empty_floor).maximum(mel.amax((1, 2), keepdim=True) * grid.DYNAMIC_RANGE)

    cells = functional.avg_pool2d(sources, CELL_SIZE)
    floor = functional.avg_pool2d(torch.maximum(residual, background.minimum(noise + extra)), CELL_SIZE)
    strongest, owner = cells.max(1)
    total = cells.sum(1) + floor
    steady = functional.avg_pool1d(((noise + extra) * response).mT, CELL_SIZE).mT
    is_ignored = is_natural[:, None, None] & (floor > 3.5 * steady) & (floor > strongest)
    indices = torch.cat([pool.background_singers.box_indices[scene][:, None], pool.singers.box_indices[track]], 1)
    box_index = owner * MAX_VOCALIZATIONS + indices.long().gather(1, owner)
    boxes = torch.cat([pool.background_singers.boxes[scene][:, None], pool.singers.boxes[track]], 1).flatten(1, 2)
    boxes[:, :, 2:] = boxes[:, :, 2:].minimum((top_band + 1) / grid.BAND_COUNT)
    track_id = torch.cat([-1 - scene[:, None], track], 1)
    is_bird = functional.pad(pool.singers.is_bird[track], (1, 0), value=True)
    foreground, dominance, background = cells.sum(1) / total, strongest / total, background.expand_as(mel)
    return Batch(mel, background, owner, foreground, dominance, is_ignored, box_index, boxes, track_id, is_bird)
