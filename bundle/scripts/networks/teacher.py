"""The networks to distil from: DINOv2 under a small convolutional decoder."""

import torch
from torch import nn
from torch.nn import functional as F

from .base import Network, convolution, projection, smooth_up, timm_model

FROZEN_BLOCKS = 4


class Dinov2Segmenter(Network):
    """A subclass says how the photo becomes tokens."""

    def __init__(self, encoder: str, rows: int, drop_path: float) -> None:
        super().__init__(stride=16)
        self.encoder_name = encoder
        self.pixels = [14 * rows, 14 * (rows * 4 // 3)]
        self.tapped = [5, 8, 11]
        self.encoder = timm_model(encoder, img_size=tuple(self.pixels), drop_path_rate=drop_path)
        self.encoder.requires_grad_(False)
        self.encoder.blocks[FROZEN_BLOCKS:].requires_grad_(True)
        self.bridge = projection(len(self.tapped) * self.encoder.embed_dim, 128)
        # Tokens are far apart; these layers give the decoder the border's detail.
        self.to_quarter = nn.Sequential(convolution(3, 16, 2), convolution(16, 32, 2))
        self.to_eighth = convolution(32, 48, 2)
        self.at_eighth = convolution(128 + 48, 64)
        self.at_quarter = convolution(64 + 32, 32)
        self.head = nn.Conv2d(32, 1, 1)

    def load_pretrained(self) -> None:
        source = timm_model(self.encoder_name, img_size=tuple(self.pixels), pretrained=True)
        self.encoder.load_state_dict(source.state_dict())

    def features(self, photos: torch.Tensor) -> torch.Tensor:
        """The tapped blocks' tokens, as (N, C, rows, columns)."""
        raise NotImplementedError

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        eighth = [photos.shape[2] // 8, photos.shape[3] // 8]
        features = F.interpolate(self.bridge(self.features(photos)), eighth, mode="bilinear")
        quarter = self.to_quarter(photos)
        features = self.at_eighth(torch.cat([features, self.to_eighth(quarter)], 1))
        features = self.at_quarter(torch.cat([smooth_up(features, 2.0), quarter], 1))
        return smooth_up(self.head(features).float(), 4.0)


class BaseTeacher(Dinov2Segmenter):
    """DINOv2-base, on `rows` rows of tokens whatever the input size."""

    def __init__(self, rows: int = 18) -> None:
        super().__init__("vit_base_patch14_dinov2.lvd142m", rows, drop_path=0.2)

    def features(self, photos: torch.Tensor) -> torch.Tensor:
        photos = F.interpolate(photos, self.pixels, mode="bilinear")
        return torch.cat(self.encoder.forward_intermediates(photos, self.tapped, norm=True, intermediates_only=True), 1)


class Teacher(Dinov2Segmenter):
    """DINOv2-small, with one token for each 16 x 16 pixels."""

    def __init__(self) -> None:
        super().__init__("vit_small_patch14_dinov2.lvd142m", rows=12, drop_path=0.1)
        for block in self.encoder.blocks:
            block.attn.fused_attn = False  # With so few tokens, plain attention trains a quarter faster on a CPU.

    def features(self, photos: torch.Tensor) -> torch.Tensor:
        # timm's forward_intermediates would fit the positions to this grid by a resampling that ONNX does not have.
        grid = [photos.shape[2] // 16, photos.shape[3] // 16]
        patches = self.encoder.patch_embed.proj(F.interpolate(photos, [grid[0] * 14, grid[1] * 14], mode="bilinear"))
        positions = self.encoder.pos_embed[:, 1:].transpose(1, 2).reshape(1, -1, 12, 16)
        patches = patches + F.interpolate(positions, grid, mode="bilinear")
        first = (self.encoder.cls_token + self.encoder.pos_embed[:, :1]).expand(photos.shape[0], -1, -1)
        tokens, taps = torch.cat([first, patches.flatten(2).transpose(1, 2)], 1), []
        for depth, block in enumerate(self.encoder.blocks):
            tokens = block(tokens)
            if depth in self.tapped:
                taps.append(self.encoder.norm(tokens[:, 1:]))
        return torch.cat(taps, 2).reshape(photos.shape[0], grid[0], grid[1], -1).permute(0, 3, 1, 2)
