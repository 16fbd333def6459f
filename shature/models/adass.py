"""The Adaptive Style Selector (Section III-D)."""

from torch import Tensor, nn

from shature.models.config import ShaTureConfig
from shature.models.encoders import Residual


class AdaptiveStyleSelector(nn.Module):
    """Eq. 5-7: the style at several receptive fields, each weighted channel by channel, and summed."""

    def __init__(self, channels: int, config: ShaTureConfig) -> None:
        super().__init__()
        groups = channels if config.depthwise else 1
        # Eq. 5: a point-wise convolution, then T stacked 3×3 depth-wise ones, which see R = 2T + 1 cells.
        self.branches = nn.ModuleList(
            (Residual if config.residual_branches else nn.Sequential)(
                nn.Conv2d(channels, channels, 1),
                *(nn.Conv2d(channels, channels, 3, padding=1, groups=groups) for _ in range(field // 2)),
            )
            for field in config.fields
        )
        self.gates = nn.ModuleList(
            nn.Sequential(  # Eq. 6
                nn.AdaptiveAvgPool2d(1),
                nn.Conv2d(channels, channels // 4, 1, groups=config.gate_groups),
                nn.ReLU(),
                nn.Conv2d(channels // 4, channels, 1, groups=config.gate_groups),
                nn.Sigmoid(),
            )
            for _ in range(1 if config.shared_gate else len(config.fields))
        )

    def forward(self, style: Tensor) -> Tensor:
        scales = [branch(style) for branch in self.branches]
        first, *others = (x * self.gates[i % len(self.gates)](x) for i, x in enumerate(scales))
        return sum(others, first)  # Eq. 7
