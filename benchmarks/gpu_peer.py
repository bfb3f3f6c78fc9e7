"""Times EGES and BGE in PyTorch, with sparse updates, on the exported workload.

    python benchmarks/gpu_peer.py FOLDER

`pairs` is the usual layout: a row for each positive, with negatives of its own. `tiles` gives
PyTorch this project's layout. All samples are on the device before the clock starts.
"""

import itertools
import sys
from pathlib import Path

import torch
from gpu_workload import DIM, KINDS, NEGATIVES, Workload, median_seconds
from torch import Tensor, nn
from torch.nn import functional

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
OPTIMIZERS = {"sgd": torch.optim.SGD, "adagrad": torch.optim.Adagrad}
STEPS = 8

Samples = tuple[Tensor, ...]  # targets [N, L], contexts [N, C], labels and weights [N, L, C]


class Model(nn.Module):
    def __init__(self, codes: Tensor, kind: str) -> None:
        super().__init__()
        items = codes.shape[1]
        ids = torch.arange(items)[:, None]
        self.slots = torch.cat([ids, *(codes + items)], dim=1) if kind == "eges" else ids
        self.inputs = nn.Embedding(int(self.slots.max()) + 1, DIM, sparse=True)
        self.contexts = nn.Embedding(items, DIM, sparse=True)
        self.attention = nn.Embedding(*self.slots.shape, sparse=True) if kind == "eges" else None
        for table in self.parameters():
            nn.init.normal_(table, std=0.1)

    def forward(self, targets: Tensor, contexts: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        if self.attention:
            shares = self.attention(targets).softmax(dim=-1)
            vectors = (shares[..., None] * self.inputs(self.slots[targets])).sum(dim=-2)
        else:
            vectors = self.inputs(targets)
        rows = self.contexts(contexts)
        # A batched product of single rows is slower than multiplying and summing.
        scores = (
            (vectors * rows).sum(dim=-1)[:, None] if targets.shape[1] == 1 else vectors @ rows.mT
        )
        return functional.binary_cross_entropy_with_logits(scores, labels, weights, reduction="sum")


def as_pairs(contexts: Tensor, labels: Tensor) -> Samples:
    places = (labels == 1).nonzero()
    tile, target, context = places[torch.randperm(len(places))].T
    noise = contexts[:, labels.shape[1] :].flatten()
    negatives = noise[torch.randint(len(noise), (len(tile), NEGATIVES))]
    drawn = torch.cat([contexts[tile, context, None], negatives], dim=1)
    first = (torch.arange(1 + NEGATIVES) == 0).float().expand(len(tile), 1, -1)
    return contexts[tile, target, None], drawn, first, torch.ones(1).expand_as(first)


def as_tiles(contexts: Tensor, labels: Tensor) -> Samples:
    positive, negative = (labels == 1).float(), (labels == 0).float()
    share = NEGATIVES * positive.sum(-1, keepdim=True) / negative.sum(-1, keepdim=True).clamp(min=1)
    return contexts[:, : labels.shape[1]], contexts, positive, positive + negative * share


def speed(model: Model, optimizer: torch.optim.Optimizer, samples: Samples, size: int) -> float:
    """Million positive pairs a second."""
    used = [array[: STEPS * size] for array in samples]
    batches = list(zip(*(array.split(size) for array in used), strict=True))

    def fit() -> None:
        for batch in batches:
            optimizer.zero_grad()
            loss = model(*batch)
            loss.backward()
            optimizer.step()
        assert loss.isfinite()  # this also waits for the device

    return used[2].count_nonzero().item() / 1e6 / median_seconds(fit, repeats=5)


LAYOUTS = {"pairs": (as_pairs, range(13, 22)), "tiles": (as_tiles, range(9, 17))}  # powers of two


def main(folder: Path) -> None:
    torch.set_default_device(DEVICE)
    torch.set_float32_matmul_precision("high")  # TF32, as XLA uses
    torch.sparse.check_sparse_tensor_invariants.disable()
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "cpu"
    print(f"PyTorch {torch.__version__} on {name}")
    print("| Model | Layout | Optimiser | Best batch | M pairs a second | Each batch tried |")
    print("|---|---|---|---|---|---|")
    contexts, labels, codes = map(torch.tensor, Workload.load(folder))
    for kind, layout, rule in itertools.product(KINDS, LAYOUTS, OPTIMIZERS):
        arrange, powers = LAYOUTS[layout]
        samples, model = arrange(contexts.clamp(min=0), labels), Model(codes, kind)
        # At the usual rates, SGD diverges on the largest batches. The time is the same.
        optimizer = OPTIMIZERS[rule](model.parameters(), lr=1e-6)
        sizes = [2**power for power in powers if 2**power <= len(samples[0])]
        speeds = {size: speed(model, optimizer, samples, size) for size in sizes}
        best, tried = max(speeds, key=speeds.get), " ".join(f"{s:.0f}" for s in speeds.values())
        print(f"| {kind} | {layout} | {rule} | {best} | {speeds[best]:.1f} | {tried} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
