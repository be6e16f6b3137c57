"""SVoRT's layer: every slice attends to every other."""

from __future__ import annotations

from torch import Tensor, nn

HEADS = 4


class AttentionBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, HEADS)

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        """`tokens` is (length, batch, width); `present`, (length, batch, 1), is zero on padding."""
        normed = self.attention_norm(tokens)
        return self.attention(normed, normed, normed, key_padding_mask=present[..., 0].T == 0, need_weights=False)[0]
