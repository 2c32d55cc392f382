"""Networks that value a continuous action, and the actor that goes with them."""

from typing import Any

import torch
from torch import Tensor, nn


class Critic(nn.Module):
    """Q(s, a). A picture goes through the `encoder` before the action joins it."""

    def __init__(self, encoder: nn.Module | None, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, observations: Tensor, actions: Tensor) -> Any:
        features = observations if self.encoder is None else self.encoder(observations).relu()
        return self.head(torch.cat([features, actions], 1)).squeeze(1)


class ActorAndCritics(nn.Module):
    """They share nothing. Calling it calls the actor."""

    def __init__(self, actor: nn.Module, critics: list[Critic]) -> None:
        super().__init__()
        self.actor, self.critics = actor, nn.ModuleList(critics)

    def forward(self, observations: Tensor) -> Any:
        return self.actor(observations)

    def lowest_q(self, observations: Tensor, actions: Tensor) -> Any:
        q = [critic(observations, actions) for critic in self.critics]
        return torch.minimum(*q) if len(q) > 1 else q[0]
