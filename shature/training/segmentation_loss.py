"""The loss of both of the parser's heads."""

import torch
from torch import Tensor

from shature.data import ccp

_IOU_LOSS_WEIGHT = 0.5
_IOU_SMOOTHING = 50  # pixels added to each class's intersection and union


def compute_segmentation_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the cross-entropy of (B, classes, H, W) logits, plus a soft IoU loss that weights all classes equally."""
    valid_mask = (labels != ccp.IGNORE)[:, None]
    one_hot = labels[:, None] == torch.arange(logits.shape[1], device=labels.device).view(-1, 1, 1)
    log_probabilities = logits.float().contiguous().log_softmax(1)
    probabilities = log_probabilities.exp() * valid_mask
    intersection, areas = (probabilities * one_hot).sum((0, 2, 3)), one_hot.sum((0, 2, 3))
    union = probabilities.sum((0, 2, 3)) + areas - intersection
    soft_iou = (intersection + _IOU_SMOOTHING) / (union + _IOU_SMOOTHING)
    cross_entropy = -(log_probabilities * one_hot).sum() / areas.sum().clamp(min=1)
    return cross_entropy + _IOU_LOSS_WEIGHT * ((1 - soft_iou) * (areas > 0)).mean()
