"""`python -m tridic.books.starter` rebuilds the shipped model from the knowledge files."""

from tridic.books.starter import MODEL_FILE
from tridic.books.starter.recipe import build_starter

starter = build_starter()
starter.save(MODEL_FILE)
print(f"{MODEL_FILE}: {starter.training.rows:,} records, {MODEL_FILE.stat().st_size / 1e6:.1f} MB")
for name, label in starter.labels.items():
    print(f"{name}: {label.held_out_accuracy:.1%} of {label.held_out_rows} rows of the check set")
