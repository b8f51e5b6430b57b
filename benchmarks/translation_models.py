"""The two translation models in PyTorch, with the parameter names that they have in pyneuro."""

import math

import torch
from torch import nn
from torch.nn import functional as F


class EncoderDecoder(nn.Module):
    def __init__(self, source_vocab, target_vocab, width, dropout):
        super().__init__()
        self.source_embedding = nn.Embedding(source_vocab, width)
        self.target_embedding = nn.Embedding(target_vocab, width)
        self.head = nn.Linear(width, target_vocab)
        self.head.weight = self.target_embedding.weight
        self.dropout = nn.Dropout(dropout)
        self.scale = math.sqrt(width)


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.value, self.project = (nn.Linear(width, width) for _ in range(3))
        self.key = nn.Linear(width, width, bias=False)

    def forward(self, x, memory, mask):
        """No mask means the causal one."""
        parts = self.query(x), self.key(memory), self.value(memory)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None)
        return self.project(mixed.transpose(1, 2).flatten(2))


class AddAndNorm(nn.Module):
    def __init__(self, width, dropout):
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)

    def forward(self, x, update):
        return self.norm(x + self.dropout(update))


class Block(nn.Module):
    def __init__(self, width, heads, dropout, cross):
        super().__init__()
        self.attention, self.around_attention = Attention(width, heads), AddAndNorm(width, dropout)
        if cross:
            self.cross_attention = Attention(width, heads)
            self.around_cross_attention = AddAndNorm(width, dropout)
        expand, project = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.feed_forward = nn.Sequential(expand, nn.ReLU(), project)
        self.around_feed_forward = AddAndNorm(width, dropout)

    def forward(self, x, is_word, memory=None):
        x = self.around_attention(x, self.attention(x, x, is_word if memory is None else None))
        if memory is not None:
            x = self.around_cross_attention(x, self.cross_attention(x, memory, is_word))
        return self.around_feed_forward(x, self.feed_forward(x))


class Transformer(EncoderDecoder):
    def __init__(self, source_vocab, target_vocab, architecture):
        width, dropout = architecture.width, architecture.dropout
        super().__init__(source_vocab, target_vocab, width, dropout)
        self.encoder, self.decoder = (
            nn.ModuleList(
                Block(width, architecture.heads, dropout, cross) for _ in range(architecture.layers)
            )
            for cross in (False, True)
        )
        angles = torch.arange(512).unsqueeze(1) * 10000 ** (-torch.arange(0, width, 2) / width)
        self.positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)

    def embed(self, embedding, ids):
        return self.dropout(embedding(ids) * self.scale + self.positions[: ids.shape[1]])

    def forward(self, source, target_in):
        is_word = (source != 0)[:, None, None, :]
        memory = self.embed(self.source_embedding, source)
        for block in self.encoder:
            memory = block(memory, is_word)
        x = self.embed(self.target_embedding, target_in)
        for block in self.decoder:
            x = block(x, is_word, memory)
        return self.head(x)


class Seq2Seq(EncoderDecoder):
    def __init__(self, source_vocab, target_vocab, architecture):
        width = architecture.width
        super().__init__(source_vocab, target_vocab, width, architecture.dropout)
        self.rightward, self.leftward, self.decoder = (nn.GRU(width, width) for _ in range(3))
        self.bridge, self.from_state = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.from_context = (nn.Linear(width, width, bias=False) for _ in range(2))

    def forward(self, source, target_in):
        is_word = source != 0
        rows, times = torch.arange(len(source)), torch.arange(source.shape[1]).unsqueeze(1)
        last = is_word.sum(1) - 1
        turned = torch.where(times <= last, last - times, times)
        x = self.dropout(self.source_embedding(source.T) * self.scale)
        rightward, leftward = self.rightward(x)[0], self.leftward(x[turned, rows])[0]
        summary = rightward[last, rows] + leftward[last, rows]
        memory = x + rightward + leftward[turned, rows]

        y = self.dropout(self.target_embedding(target_in.T) * self.scale)
        h = self.decoder(y, self.bridge(summary).tanh().unsqueeze(0))[0]
        q, k, v = (part.transpose(0, 1).unsqueeze(1) for part in (h, self.key(memory), memory))
        blend = F.scaled_dot_product_attention(q, k, v, is_word[:, None, None, :])
        features = self.from_state(h).transpose(0, 1) + self.from_context(blend.squeeze(1))
        return self.head(self.dropout(features.tanh()))
