"""`python -m tridic.books.starter` rebuilds the shipped model from the knowledge files."""

from tridic.books.starter import MODEL_FILE
from tridic.books.starter.recipe import build_starter, without_titles_of
from tridic.books.starter.records import check_records, starter_records
from tridic.books.starter.teaching import write_records

starter = build_starter()
starter.save(MODEL_FILE)
write_records(starter, starter_records(), without_titles_of(starter_records(), check_records()))
print(f"{MODEL_FILE}: {starter.training.rows:,} records, {MODEL_FILE.stat().st_size / 1e6:.1f} MB")
for name, label in starter.labels.items():
    print(f"{name}: {label.held_out_accuracy:.1%} of {label.held_out_rows} rows of the check set")
