"""The conventions under which scores are computed. Scores from two protocols must never be compared."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    pads_margins: bool  # a 176×256 image gets DeepFashion's white margins back
    fid_against_targets: bool  # or else against the training photos
    fid_network: Literal["tensorflow", "torchvision", "local"]  # whose Inception-v3 weights and preprocessing

    @property
    def is_standard(self) -> bool:
        """Whether IS, FID and LPIPS are those of published tables."""
        return self.fid_network != "local"


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("padded", "as in PATN, and most likely in ShaTure's tables", True, True, "tensorflow"),
        Protocol("unpadded", "as in GFLA, DPTN and CFLD", False, False, "torchvision"),
        Protocol(
            "local", "on timm's inception_v3.tv_in1k; not comparable with any published figure", True, True, "local"
        ),
    )
}
