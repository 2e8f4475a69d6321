"""Train the LCC on mixed scenes. Both of its embeddings are contrastive: a singer against the other singers."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from dawnchorus.models.lcc.grid import CELL_S, ROW_COUNT
from dawnchorus.models.lcc.network import create_networks
from dawnchorus.models.lcc.outputs import BOX, BOX_SCALES, FEATURE_STRIDE, FOREGROUND, QUALITY, VOICE
from dawnchorus.tasks.training.starter import scenes
from dawnchorus.tasks.training.starter.scenes import COLUMN_COUNT, MAX_VOCALIZATIONS, SINGER_COUNT, Batch, TrackPool

LEARNING_RATE = 5e-3
LOG_STEPS = 250
VOICE_SCALE, VOICE_MARGIN = 10.0, 0.55  # the logit that two cells have one singer is scale * (cosine - margin)
TEMPERATURE = 0.1
ENCODED_PER_SCENE = 12
MUON_MOMENTUM = 0.93
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # from Jordan et al. (2024)


class Muon:
    """Momentum with an orthogonalized update. torch.optim.Muon rejects 4-D kernels, and iterates in bfloat16."""

    def __init__(self, kernels: Sequence[Tensor], rate: Tensor, weight_decay: float) -> None:
        self._kernels, self._rate, self._weight_decay = kernels, rate, weight_decay
        self._momenta = [torch.zeros_like(kernel) for kernel in kernels]

    @torch.no_grad()
    def step(self) -> None:
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.mul_(MUON_MOMENTUM).add_(kernel.grad)
            update = _orthogonalize_matrix((kernel.grad + MUON_MOMENTUM * momentum).flatten(1))
            # This factor gives the update the size of Adam's, so that both take one learning rate.
            update = update.view(kernel.shape) * (0.2 * max(update.shape) ** 0.5)
            kernel.sub_(self._rate * (update + self._weight_decay * kernel))


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


def train_lcc(pool: TrackPool, step_count: int, batch_size: int, weights_path: Path, first_step: int = 0) -> None:
    """Write the weights to `weights_path`, with a checkpoint and the mean losses every LOG_STEPS.

    With `first_step`, continue from the checkpoint there.
    """
    torch.manual_seed(first_step)
    torch.set_flush_denormal(True)
    device = pool.singers.decibels.device
    is_cuda = device.type == "cuda"
    networks = create_networks().to(device).to(memory_format=torch.channels_last)
    if first_step:
        networks.load_state_dict(load_file(weights_path))
    rate = torch.tensor(0.0, device=device)
    kernels = [values for name, values in networks.named_parameters() if values.ndim == 4 and "head.2" not in name]
    others = [values for values in networks.parameters() if not any(values is kernel for kernel in kernels)]
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0.01, capturable=is_cuda, fused=True)
    muon = Muon(kernels, rate, weight_decay=0.05)
    scales = torch.tensor(BOX_SCALES, device=device)[:, None, None]
    totals = torch.zeros(6, device=device)

    def run_step() -> None:
        losses = compute_losses(networks, scenes.draw_batch(pool, batch_size), scales)
        losses.sum().backward()
        nn.utils.clip_grad_norm_(networks.parameters(), 2.0)
        adam.step()
        muon.step()
        networks.zero_grad()
        totals.add_(losses.detach())

    step = _capture_graph(run_step) if is_cuda else run_step
    for index in range(first_step + 1, step_count + 1):
        rate.fill_(LEARNING_RATE * min((index - first_step) / 100, 1, 1.25 * (1 - index / step_count) + 0.005))
        step()
        if index % LOG_STEPS == 0 or index == step_count:
            print(f"step {index}: {[round(value / LOG_STEPS, 3) for value in totals.tolist()]}", flush=True)
            totals.zero_()
            save_file({name: values.cpu().contiguous() for name, values in networks.state_dict().items()}, weights_path)


def _capture_graph(run_step: Callable[[], None]) -> Callable[[], None]:
    """The network is so small that launching its kernels one by one takes longer than running them."""
    torch.backends.cudnn.benchmark = True
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run_step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run_step()
    return graph.replay


def compute_losses(networks: nn.ModuleDict, batch: Batch, scales: Tensor) -> Tensor:
    with torch.autocast("cuda", torch.bfloat16, enabled=batch.mel.is_cuda, cache_enabled=False):
        cells, features = networks["segmenter"](batch.mel, batch.background)
    cells, features = cells.float(), features.float()
    target = ((batch.foreground - 0.35) / 0.3).clamp(0, 1)
    foreground = functional.binary_cross_entropy_with_logits(cells[:, FOREGROUND], target, reduction="none")

    # Large vocalizations count more than small ones, but not in proportion to their area.
    index = batch.box_index.flatten(1)
    boxes = batch.boxes.gather(1, index[:, :, None].expand(-1, -1, 4)).mT.unflatten(2, target.shape[1:])
    mask = ((batch.dominance - 0.4) / 0.3).clamp(0, 1) * (boxes[:, 1] > 0)
    areas = torch.zeros_like(batch.boxes[:, :, 0]).scatter_add_(1, index, mask.flatten(1))
    weight = mask / (areas.gather(1, index).view_as(mask) + 10) ** 0.7
    weight = weight / weight.sum().clamp(min=1e-6)
    foreground_loss = 6 * (foreground * ~batch.is_ignored).mean() + 0.15 * (foreground * weight).sum()
    cell_losses = *_compute_box_losses(cells, boxes, weight, scales), _compute_voice_loss(cells, batch, weight)
    encoder_losses = _compute_encoder_losses(networks["encoder"], features, batch, mask, areas)
    return torch.stack([foreground_loss, *cell_losses, *encoder_losses])


def _compute_box_losses(cells: Tensor, boxes: Tensor, weight: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    time_s = ((torch.arange(COLUMN_COUNT, device=cells.device) + 0.5) * CELL_S).expand(ROW_COUNT, -1)
    position = ((torch.arange(ROW_COUNT, device=cells.device) + 0.5) / ROW_COUNT)[:, None].expand_as(time_s)
    start_s, end_s, low, high = boxes.unbind(1)
    distances = torch.stack([time_s - start_s, end_s - time_s, position - low, high - position], 1)
    predicted = cells[:, BOX].clamp(-6, 6).sinh() * scales
    common = torch.minimum(predicted, distances)
    shared, predicted_area, true_area = (
        (part[:, 0] + part[:, 1]).clamp(min=0) * (part[:, 2] + part[:, 3]).clamp(min=0)
        for part in (common, predicted, distances)
    )
    iou = shared / (predicted_area + true_area - shared + 1e-6)
    error = (cells[:, BOX] - (distances / scales).asinh()).abs().mean(1)
    quality = functional.binary_cross_entropy_with_logits(cells[:, QUALITY], iou.detach(), reduction="none")
    return ((error + 1 - iou) * weight).sum(), 0.5 * (quality * weight).sum()


def _compute_voice_loss(cells: Tensor, batch: Batch, weight: Tensor) -> Tensor:
    """Compare each cell with the mean of each singer of its scene."""
    voices = functional.normalize(cells[:, VOICE]).flatten(2)
    is_owner = (batch.owner.flatten(1)[:, None] == torch.arange(SINGER_COUNT, device=cells.device)[:, None]).float()
    weights = is_owner * weight.flatten(1)[:, None]
    means = functional.normalize(weights @ voices.mT, dim=2, eps=1e-9)
    logits = VOICE_SCALE * (means @ voices - VOICE_MARGIN)
    errors = functional.binary_cross_entropy_with_logits(logits, is_owner, reduction="none")
    return 1.5 * ((errors * (weights.sum(2, keepdim=True) > 0)).sum(1) * weight.flatten(1)).sum()


def _compute_encoder_losses(
    encoder: nn.Module, features: Tensor, batch: Batch, mask: Tensor, areas: Tensor
) -> tuple[Tensor, Tensor]:
    """A vocalization's positives are its singer's other vocalizations, in this scene and in the second one."""
    selected = ((areas > 3) + torch.rand_like(areas) * 0.5).topk(ENCODED_PER_SCENE).indices
    masks = (batch.box_index[:, None] == selected[:, :, None, None]) * mask[:, None]
    masks = functional.avg_pool2d(masks, FEATURE_STRIDE).flatten(2)
    pooled = masks @ features.flatten(2).mT / (masks.sum(2, keepdim=True) + 1e-6)
    boxes = batch.boxes.gather(1, selected[:, :, None].expand(-1, -1, 4))
    shapes = torch.stack([(boxes[..., 1] - boxes[..., 0] + 0.03).log(), boxes[..., 2], boxes[..., 3]], 2)
    noise = torch.randn_like(shapes)
    shapes = shapes + torch.cat([noise[..., :1] * 0.3, noise[..., 1:] * 0.02], 2)  # as in predicted boxes
    embeddings, bird_logits = encoder(pooled.flatten(0, 1), shapes.flatten(0, 1))
    is_valid = (areas.gather(1, selected) > 3).flatten()
    slots = selected // MAX_VOCALIZATIONS
    track_id, is_bird = batch.track_id.gather(1, slots).flatten(), batch.is_bird.gather(1, slots).flatten()
    is_pair = is_valid & is_valid[:, None] & ~torch.eye(len(is_valid), dtype=torch.bool, device=mask.device)
    log_probabilities = (embeddings @ embeddings.T / TEMPERATURE).masked_fill(~is_pair, -30).log_softmax(1)
    is_positive = is_pair & (track_id == track_id[:, None])
    contrastive = -(log_probabilities * is_positive).sum(1) / is_positive.sum(1).clamp(min=1)
    bird = functional.binary_cross_entropy_with_logits(bird_logits, is_bird.float(), reduction="none")
    valid_count = is_valid.sum().clamp(min=1)
    return 0.12 * contrastive.sum() / valid_count, 0.3 * (bird * is_valid).sum() / valid_count
