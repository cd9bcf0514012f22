"""One optimisation step, and the state that it changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from evdeblur.config import Config
from evdeblur.data.errors import UserError
from evdeblur.losses.outputs import Batch
from evdeblur.losses.total import Loss
from evdeblur.models.building import check_outputs
from evdeblur.runtime.devices import autocast, choose_dtype, to_channels_last
from evdeblur.runtime.ranks import World

from .compiling import Compiler, Wish
from .graphs import Graphs, Scalars
from .muon import Muon
from .scaling import Scaler


def recompute_activations(model: nn.Module) -> None:
    """Keep only the inputs of the model's `heavy_blocks()`, or else of its children."""
    chosen: Callable[[], Any] = getattr(model, "heavy_blocks", model.children)
    for block in chosen():
        for module in block if isinstance(block, nn.ModuleList) else [block]:
            module.forward = partial(checkpoint, module.forward, use_reentrant=False)


class _Objective(nn.Module):
    """Model and loss as one module, so that DDP expects gradients only where the loss reaches."""

    def __init__(self, model: nn.Module, loss: Loss, run: Compiler) -> None:
        super().__init__()
        self.model, self.loss, self.run = model, loss, run

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        out = self.run(batch["frames"], batch["events"])
        check_outputs(out, batch["frames"], self.model)
        terms = self.loss(out, batch)
        if not terms["total"].requires_grad:
            raise UserError(
                "The loss depends on none of the model's parameters: nothing can learn."
            )
        return {name: value if name == "total" else value.detach() for name, value in terms.items()}


class Learner:
    """Owns the model, optimiser, loss scale and EMA. A step never waits for the GPU."""

    def __init__(
        self, model: nn.Module, loss: Loss, config: Config, world: World, compiled: Wish = False
    ) -> None:
        train = self.train = config.train
        self.world = world
        self.dtype = choose_dtype(config.precision, world.device)
        self.model = to_channels_last(model.to(world.device)).train()
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        if train.checkpoint_activations:
            recompute_activations(model)
        self.graphs = Graphs(self._step, world.device) if compiled == "graphs" else None
        self.compiler = Compiler(model, False if self.graphs else compiled, world)
        self.objective = _Objective(model, to_channels_last(loss.to(world.device)), self.compiler)
        self.parallel = None
        if world.size > 1:
            self.parallel = DistributedDataParallel(
                self.objective,
                gradient_as_bucket_view=True,
                # The search costs time, and every parameter of a built-in model has a gradient.
                find_unused_parameters=bool(config.own_parts("model")),
            )
        self.without_gradient: list[str] | None = None  # at this process's first step

        self.optimizer: torch.optim.Optimizer
        options: dict[str, Any] = {"lr": train.lr, "weight_decay": train.weight_decay}
        options |= {"betas": train.betas} if train.betas else {}
        if train.optimizer == "muon":
            self.optimizer = Muon(self.parameters, **options)
        else:
            adam = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
            self.optimizer = adam(self.parameters, fused=True, **options)
        self.scaler = Scaler(world.device, self.dtype)
        self.ema = [p.detach().clone() for p in self.parameters] if train.ema else None

    def step(self, parts: list[Batch], lr: float, step: int) -> Scalars:
        """Learn from this rank's parts of one batch.

        Returns:
            Scalars on the device, the same on all ranks: the loss terms, "grad_norm", and
            "skipped", which is 1 if either was not finite. Then nothing has been learned.
        """
        shape = tuple(parts[0]["frames"].shape)
        self.compiler.prepare(shape, lambda: self._forward(self.objective, parts[0])["total"])
        decay = min(self.train.ema or 0, (1 + step) / (10 + step))  # forgets the start quickly
        return (self.graphs or self._step)(parts, lr, 1 - decay)

    def _step(self, parts: list[Batch], lr: float | Tensor, ema_rate: float | Tensor) -> Scalars:
        buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        terms = self._backward(parts)
        if self.without_gradient is None or self.graphs:
            named = self.model.named_parameters()
            idle = [n for n, p in named if p.requires_grad and p.grad is None]
            if self.without_gradient not in (None, idle):
                raise UserError(
                    "Under train.compile=graphs, the same parameters must always learn."
                )
            self.without_gradient = idle
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients) / self.scaler.scale
        bad = ~(terms["total"] + norm).isfinite()
        self.scaler.unscale(self.optimizer, gradients[0], bad)
        if self.train.clip_norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.train.clip_norm, norm)

        for group in self.optimizer.param_groups:
            group["lr"] = lr
            group["capturable"] = bool(self.graphs) and torch.cuda.is_current_stream_capturing()
        self.scaler.step(self.optimizer, bad)
        self.optimizer.zero_grad()
        with torch.no_grad():
            for buffer, before in buffers:  # such as BatchNorm's running means
                buffer.copy_(torch.where(bad, before, buffer))
            if self.ema is not None:
                changes = torch._foreach_sub(list(self.parameters), self.ema)
                torch._foreach_mul_(changes, ~bad * ema_rate)
                torch._foreach_add_(self.ema, changes)
        return terms | {"grad_norm": norm, "skipped": bad.float()}

    def _forward(self, objective: nn.Module, part: Batch) -> dict[str, Tensor]:
        device = self.world.device
        batch = {name: tensor.to(device, non_blocking=True) for name, tensor in part.items()}
        with autocast(device, self.dtype):
            return objective(batch)

    def _backward(self, parts: list[Batch]) -> dict[str, Tensor]:
        values = []
        for number, part in enumerate(parts, 1):
            with (
                self.parallel.no_sync() if self.parallel and number < len(parts) else nullcontext()
            ):
                terms = self._forward(self.parallel or self.objective, part)
                (terms["total"] * (self.scaler.scale / len(parts))).backward()
            values.append(torch.stack([value.detach().float() for value in terms.values()]))
        means = torch.stack(values).mean(0) / self.world.size
        if self.parallel:
            dist.all_reduce(means)
        return dict(zip(terms, means, strict=True))

    @contextmanager
    def for_use(self) -> Iterator[nn.Module]:
        """The model as it is validated and saved: in eval mode, with the EMA if there is one."""
        self._swap_ema()
        try:
            yield self.model.eval()
        finally:
            self._swap_ema()
            self.model.train()

    @torch.no_grad()
    def _swap_ema(self) -> None:
        for parameter, average in zip(self.parameters, self.ema or [], strict=False):
            own = parameter.clone()
            parameter.copy_(average)
            average.copy_(own)

    def state_dict(self) -> dict[str, Any]:
        return {
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "ema": self.ema,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self.world.device
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scaler.load_state_dict(state["scaler"])
        self.ema = state["ema"] and [average.to(device) for average in state["ema"]]
