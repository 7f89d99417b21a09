"""The network to distil from: DINOv2-small under a small convolutional decoder."""

import torch
from torch import nn
from torch.nn import functional as F

from .base import Network, convolution, projection, smooth_up, timm_model

ENCODER = "vit_small_patch14_dinov2.lvd142m"
POSITIONS_FOR = (168, 224)
FROZEN_BLOCKS = 4


class Teacher(Network):
    def __init__(self) -> None:
        super().__init__(stride=16)
        self.encoder = timm_model(ENCODER, img_size=POSITIONS_FOR, drop_path_rate=0.1)
        for block in self.encoder.blocks:
            block.attn.fused_attn = False  # With so few tokens, plain attention trains a quarter faster on a CPU.
        self.encoder.requires_grad_(False)
        self.encoder.blocks[FROZEN_BLOCKS:].requires_grad_(True)
        self.bridge = projection(3 * self.encoder.embed_dim, 128)
        # Tokens are 16 pixels apart; these layers give the decoder the border's detail.
        self.to_quarter = nn.Sequential(convolution(3, 16, 2), convolution(16, 32, 2))
        self.to_eighth = convolution(32, 48, 2)
        self.at_eighth = convolution(128 + 48, 64)
        self.at_quarter = convolution(64 + 32, 32)
        self.head = nn.Conv2d(32, 1, 1)

    def load_pretrained(self) -> None:
        self.encoder.load_state_dict(timm_model(ENCODER, img_size=POSITIONS_FOR, pretrained=True).state_dict())

    def tokens(self, photos: torch.Tensor) -> torch.Tensor:
        """The class token, then one token for each 16 x 16 pixels, shrunk to the encoder's 14 x 14."""
        grid = [photos.shape[2] // 16, photos.shape[3] // 16]
        patches = self.encoder.patch_embed.proj(F.interpolate(photos, [grid[0] * 14, grid[1] * 14], mode="bilinear"))
        positions = self.encoder.pos_embed[:, 1:].transpose(1, 2).reshape(1, -1, 12, 16)
        patches = patches + F.interpolate(positions, grid, mode="bilinear")
        first = (self.encoder.cls_token + self.encoder.pos_embed[:, :1]).expand(photos.shape[0], -1, -1)
        return torch.cat([first, patches.flatten(2).transpose(1, 2)], 1)

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        tokens = self.tokens(photos)
        taps = []
        for depth, block in enumerate(self.encoder.blocks):
            tokens = block(tokens)
            if depth in (5, 8, 11):
                taps.append(self.encoder.norm(tokens[:, 1:]))
        grid = torch.cat(taps, 2).reshape(photos.shape[0], photos.shape[2] // 16, photos.shape[3] // 16, -1)
        features = self.bridge(grid.permute(0, 3, 1, 2))
        quarter = self.to_quarter(photos)
        features = self.at_eighth(torch.cat([smooth_up(features, 2.0), self.to_eighth(quarter)], 1))
        features = self.at_quarter(torch.cat([smooth_up(features, 2.0), quarter], 1))
        return smooth_up(self.head(features).float(), 4.0)
