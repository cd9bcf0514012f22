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
from evdeblur.losses.outputs import Batch, Outputs
from evdeblur.losses.perceptual import Perceptual
from evdeblur.losses.total import Loss
from evdeblur.models.building import check_outputs
from evdeblur.runtime.compiling import blocks_of
from evdeblur.runtime.devices import autocast, choose_dtype, to_channels_last
from evdeblur.runtime.fast_path import FastPath, Workload
from evdeblur.runtime.ranks import World
from evdeblur.runtime.selection import Selection

from .muon import Muon
from .scaling import Scaler

Scalars = dict[str, Tensor]


def recompute_activations(model: nn.Module) -> None:
    """Keep only the inputs of the model's `heavy_blocks()`, or else of its children."""
    chosen: Callable[[], Any] = getattr(model, "heavy_blocks", model.children)
    for block in chosen():
        for module in block if isinstance(block, nn.ModuleList) else [block]:
            module.forward = partial(checkpoint, module.forward, use_reentrant=False)


class _Objective(nn.Module):
    """Model and loss as one module, so that DDP expects gradients only where the loss reaches."""

    def __init__(self, model: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, batch: Batch) -> Scalars:
        return self.terms(self.outputs(batch), batch)

    def outputs(self, batch: Batch) -> Outputs:
        out = self.model(batch["frames"], batch["events"])
        check_outputs(out, batch["frames"], self.model)
        return out

    def terms(self, out: Outputs, batch: Batch) -> Scalars:
        terms = self.loss(out, batch)
        if not terms["total"].requires_grad:
            raise UserError(
                "The loss depends on none of the model's parameters: nothing can learn."
            )
        return {name: value if name == "total" else value.detach() for name, value in terms.items()}


class Learner:
    """Owns the model, optimiser, loss scale and EMA. A step never waits for the GPU."""

    def __init__(
        self, model: nn.Module, loss: Loss, config: Config, world: World, steps: int = 1
    ) -> None:
        """The run's length in `steps` tells whether a fast path is worth setting up."""
        train = self.train = config.train
        self.world = world
        self.dtype = choose_dtype(config.precision, world.device)
        self.model = to_channels_last(model.to(world.device)).train()
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        if train.checkpoint_activations:
            recompute_activations(model)
        self.objective = _Objective(model, to_channels_last(loss.to(world.device)))
        blocks = blocks_of(model) + [term for term in loss.terms if isinstance(term, Perceptual)]
        workload = Workload(self.objective, blocks, world.device, self.dtype)
        self.fast = Selection(workload, train.compile, steps, world, world.say, "train.compile")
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
        path = self.fast.path_for(parts[0]["frames"].shape, partial(self._try, parts[0]))
        device = self.world.device
        decay = min(self.train.ema or 0, (1 + step) / (10 + step))  # forgets the start quickly
        with path.on():
            if not path.mode.records:
                return self._step(parts, lr, 1 - decay)
            rates = [torch.full((), rate, device=device) for rate in (lr, 1 - decay)]
            return path.call(self._step, parts, *rates)

    def _try(self, part: Batch, path: FastPath) -> dict[str, Tensor]:
        with path.on():
            return path.call(self._outputs_and_gradients, part)

    def _outputs_and_gradients(self, part: Batch) -> dict[str, Tensor]:
        """Of this rank alone. Nothing is learned, and no parameter's `grad` is touched."""
        batch = self._on_device(part)
        with autocast(self.world.device, self.dtype):
            out = self.objective.outputs(batch)
            loss = self.objective.terms(out, batch)["total"]
        learning = {name: p for name, p in self.model.named_parameters() if p.requires_grad}
        gradients = torch.autograd.grad(
            loss * self.scaler.scale, list(learning.values()), allow_unused=True
        )
        found = {f'out["{name}"]': x.detach() for name, x in out.items() if isinstance(x, Tensor)}
        for name, gradient in zip(learning, gradients, strict=True):
            if gradient is not None:
                found[f"the gradient of {name}"] = gradient
        return found

    def _step(self, parts: list[Batch], lr: float | Tensor, ema_rate: float | Tensor) -> Scalars:
        buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        terms = self._backward(parts)
        if self.without_gradient is None:
            named = self.model.named_parameters()
            self.without_gradient = [n for n, p in named if p.requires_grad and p.grad is None]
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients) / self.scaler.scale
        bad = ~(terms["total"] + norm).isfinite()
        self.scaler.unscale(self.optimizer, gradients[0], bad)
        if self.train.clip_norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.train.clip_norm, norm)

        recording = self.fast.path.mode.records and torch.cuda.is_current_stream_capturing()
        for group in self.optimizer.param_groups:
            group["lr"] = lr
            group["capturable"] = recording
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

    def _on_device(self, part: Batch) -> Batch:
        return {name: x.to(self.world.device, non_blocking=True) for name, x in part.items()}

    def _backward(self, parts: list[Batch]) -> dict[str, Tensor]:
        values = []
        for number, part in enumerate(parts, 1):
            with (
                self.parallel.no_sync() if self.parallel and number < len(parts) else nullcontext()
            ):
                with autocast(self.world.device, self.dtype):
                    terms = (self.parallel or self.objective)(self._on_device(part))
                (terms["total"] * (self.scaler.scale / len(parts))).backward()
            values.append(torch.stack([value.detach().float() for value in terms.values()]))
        means = torch.stack(values).mean(0) / self.world.size
        if self.parallel:
            dist.all_reduce(means)
        return dict(zip(terms, means, strict=True))

    @contextmanager
    def for_use(self) -> Iterator[nn.Module]:
        """The model as it is validated and saved: in eval mode, with the EMA if there is one."""
        self.fast.release()  # whole frames may need the graphs' memory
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
