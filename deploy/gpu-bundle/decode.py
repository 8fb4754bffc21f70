"""A small transformer with random weights that decodes as an inference engine does.

It knows nothing of warpsight. Each task writes what it measured to --result, as JSON.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile
from torch.utils.data import DataLoader, TensorDataset

BATCH, STEPS, VOCABULARY, HEAD = 8, 32, 8192, 64


class Layer(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        for cache in ("keys", "values"):
            self.register_buffer(cache, torch.zeros(BATCH, width // HEAD, STEPS, HEAD))

    def forward(self, x: Tensor, position: Tensor, visible: Tensor) -> Tensor:
        query, key, value = self.qkv(self.attention_norm(x)).view(BATCH, 3, -1, 1, HEAD).unbind(1)
        self.keys.index_copy_(2, position, key)
        self.values.index_copy_(2, position, value)
        attended = F.scaled_dot_product_attention(query, self.keys, self.values, attn_mask=visible)
        x = x + self.out(attended.reshape(BATCH, -1))
        x = x + self.mlp(self.mlp_norm(x))
        return x


class Decoder(nn.Module):
    """Keeps all of its state in tensors that stay in place, so that a graph can capture a step."""

    tokens: Tensor
    position: Tensor
    slots: Tensor

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, width), nn.Linear(width, VOCABULARY)
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.register_buffer("tokens", torch.zeros(BATCH, dtype=torch.long))
        self.register_buffer("position", torch.zeros(1, dtype=torch.long))
        self.register_buffer("slots", torch.arange(STEPS).view(1, 1, 1, STEPS))

    def step(self) -> None:
        x, visible = self.embedding(self.tokens), self.slots <= self.position
        for layer in self.layers:
            x = layer(x, self.position, visible)
        self.tokens.copy_(self.head(x).argmax(-1))
        self.position.add_(1)


class Engine:
    def __init__(self, device: str, small: bool) -> None:
        torch.manual_seed(0)
        model = Decoder(2, 128) if small else Decoder(8, 512)
        self.model = model.to(device, torch.float16 if device == "cuda" else torch.float32)
        self.modes: dict[str, Callable[[], None]] = {"eager": self.model.step}
        if device == "cuda":
            self.modes["graph"] = self.capture()
        # The workers are forked from a process that has started CUDA, and so CUPTI.
        prompts = TensorDataset(torch.randint(VOCABULARY, (2 * BATCH,)))
        loader = DataLoader(prompts, batch_size=BATCH, num_workers=2, multiprocessing_context="fork", timeout=20)
        self.prompts: list[Tensor] = [batch for (batch,) in loader]

    def capture(self) -> Callable[[], None]:
        # Libraries allocate at their first use on a stream, which a capture does not allow.
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.model.step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=stream):
            self.model.step()
        return graph.replay

    def generate(self, mode: str) -> list[list[int]]:
        """Answers every prompt, reading each step's tokens back as a server does."""
        rows = []
        for prompt in self.prompts:
            self.model.tokens.copy_(prompt)
            self.model.position.zero_()
            for _ in range(STEPS):
                self.modes[mode]()
                rows.append(self.model.tokens.tolist())
        return rows

    def generate_all(self) -> dict[str, list[list[int]]]:
        return {mode: self.generate(mode) for mode in self.modes}

    def tokens_per_second(self, mode: str, seconds: float) -> float:
        self.generate(mode)
        began, tokens = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            tokens += BATCH * len(self.generate(mode))
        return tokens / (time.perf_counter() - began)


def torch_profiler(args: argparse.Namespace) -> profile:
    return profile(activities=[ProfilerActivity.CUDA if args.device == "cuda" else ProfilerActivity.CPU])


def kernels_in(profiler: profile) -> dict[str, dict[str, int]]:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text(errors="replace"), strict=False)["traceEvents"]
    kernels: dict[str, dict[str, int]] = {}
    for event in events:
        if str(event.get("cat")).lower() == "kernel":
            kernel = kernels.setdefault(event["name"], {"count": 0, "ns": 0})
            kernel["count"] += 1
            kernel["ns"] += round(event["dur"] * 1000)
    return kernels


def fixed(args: argparse.Namespace) -> dict[str, Any]:
    """Does the same work every time."""
    return {"tokens": Engine(args.device, args.small).generate_all()}


def reference(args: argparse.Namespace) -> dict[str, Any]:
    """Does that work with torch.profiler on from the start, so that it sees every kernel."""
    with torch_profiler(args) as profiler:
        result = fixed(args)
    return {**result, "kernels": kernels_in(profiler)}


def speed(args: argparse.Namespace) -> dict[str, Any]:
    engine = Engine(args.device, args.small)
    return {mode: engine.tokens_per_second(mode, 0.1 if args.small else 1) for mode in engine.modes}


def intrude(args: argparse.Namespace) -> dict[str, Any]:
    """Starts torch.profiler in mid-run, then works for longer than warpsight needs to notice a silence."""
    engine = Engine(args.device, args.small)
    before = engine.generate_all()
    with torch_profiler(args) as profiler:
        engine.generate_all()
    kernels = kernels_in(profiler)
    ones = torch.ones(4, device=args.device)
    torch.atan2(ones, ones)  # the one kernel of this name shows whether records still arrive
    engine.tokens_per_second("eager", 0.1 if args.small else 11)
    return {"same_tokens": engine.generate_all() == before, "kernels": kernels}


def main() -> None:
    tasks = {task.__name__: task for task in (fixed, reference, speed, intrude)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--result", type=Path, required=True)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--small", action="store_true")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        print(f"skipped: PyTorch {torch.__version__} cannot use a GPU here")
        raise SystemExit(77)
    with torch.no_grad():
        result = tasks[args.task](args)
    args.result.write_text(json.dumps({"torch": torch.__version__, "device": args.device, **result}))


if __name__ == "__main__":
    main()
