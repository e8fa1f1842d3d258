"""What training in int16 does to an encoder's gradients, beside bf16, and to its accuracy, beside fp32.

python benchmarks/neural_precision.py [gradients] [accuracy]
"""

import tridic  # isort: skip  # First, as it turns off the telemetry of the libraries below.

import numpy as np
import torch
from tasks import argument_parser

from tridic.models.neural.encoders import ENGLISH, MULTILINGUAL, EncoderSettings
from tridic.models.neural.encoders.opening import open_encoder
from tridic.models.neural.training.hardware import Hardware
from tridic.tables.roles import Roles

PARTS = ("gradients", "accuracy")
ENCODERS = MULTILINGUAL, "cross-encoder/nli-MiniLM2-L6-H768", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
TASKS = {
    "sick/SICK_train.txt": ("entailment_judgment", {}),
    "banking77/train.csv.gz": ("label", {"text": "text"}),
}
LEARNT, SCORED, SEEDS = 2000, 1500, (0, 1)


def gradient_errors(encoder, table):
    """How far int16 and bf16 move a matrix's gradient, as a share of its size: the median of each."""
    roles = Roles.of(["premise", "hypothesis"], [])
    torch.manual_seed(0)
    network, reader = open_encoder(EncoderSettings(encoder=encoder), table, roles, Hardware("cpu", "fp32"), classes=3)
    feed = reader.passages(table, roles)
    (entry,) = feed.plan(np.ones(table.height, np.bool_))
    inputs = {name: torch.from_numpy(array) for name, array in feed.load(entry).inputs.items()}

    def gradients(precision):
        network.zero_grad()
        with Hardware("cpu", precision).autocast():
            scores = network(**inputs)
        torch.nn.functional.cross_entropy(scores.float(), torch.arange(len(scores)) % 3).backward()
        return [each.grad for each in network.parameters() if each.ndim == 2 and each.grad is not None]

    exact = gradients("fp32")
    for precision in ("int16", "bf16"):
        pairs = zip(gradients(precision), exact, strict=True)
        yield np.median([(got - true).norm() / true.norm() for got, true in pairs])


def accuracy(table, label, roles, precision, seed):
    """On other rows of the training table."""
    table = table.sample(LEARNT + SCORED, shuffle=True, seed=seed)
    settings = {"encoder": ENGLISH, "epochs": 2, "precision": precision, "int8": False}
    classifier = tridic.train(table.head(LEARNT), label, **roles, model="transformer", settings=settings, seed=seed)
    return tridic.evaluate(classifier, table.tail(SCORED))[label]["accuracy"]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    options = parser.parse_args()
    if "gradients" in options.parts:
        pairs = tridic.read_table(options.data / "snli" / "dev.csv.gz").head(60).gather_every(10)
        print("| Encoder | int16 | bf16 |\n|---|---|---|")
        for encoder in ENCODERS:
            print("| {} | {:.1%} | {:.1%} |".format(encoder, *gradient_errors(encoder, pairs)), flush=True)
    if "accuracy" in options.parts:
        print("\n| Task | Seed | int16 | fp32 |\n|---|---|---|---|")
        for path, (label, roles) in TASKS.items():
            table = tridic.read_table(options.data / path)
            for seed in SEEDS:
                int16, fp32 = (accuracy(table, label, roles, precision, seed) for precision in ("int16", "fp32"))
                print(f"| {path.partition('/')[0]} | {seed} | {int16:.1%} | {fp32:.1%} |", flush=True)


if __name__ == "__main__":
    main()
