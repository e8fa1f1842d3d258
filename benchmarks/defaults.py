"""Cross-validate settings on the training sets alone. Each argument is KEY=VALUE[,KEY=VALUE]..."""

import logging
from statistics import mean

from tasks import TASKS, argument_parser, print_table

from tridic.examples import read_examples
from tridic.models import create_model
from tridic.tables.roles import Roles
from tridic.training import make_task


def accuracy(examples, kind, settings):
    scores = []
    for seed in range(5 if len(examples) < 3000 else 1):
        task = make_task(examples, None, seed, {})
        ((label, held_out),) = create_model(kind, examples.roles, settings).fit(task, task.fold_count).items()
        scores.append(100 * (held_out.argmax(axis=1) == task.targets[label]).mean())
    return mean(scores)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("candidates", nargs="*")
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    sets = [read_examples(task.read(arguments.data, "train"), task.label, Roles.of(**task.roles)) for task in TASKS]
    rows = []
    for candidate in ["", *arguments.candidates]:
        settings = dict(setting.split("=") for setting in candidate.split(",") if setting)
        scores = [accuracy(examples, arguments.model, settings) for examples in sets]
        rows.append([*(f"{score:.2f}" for score in [*scores, mean(scores)]), candidate or "defaults"])
    print_table([*(task.name for task in TASKS), "Mean", "Settings"], rows)


if __name__ == "__main__":
    main()
