"""`python -m tridic.dialogue.starter` rebuilds the shipped model from the knowledge files."""

from tridic.dialogue.starter import MODEL_FILE
from tridic.dialogue.starter.recipe import build_starter

starter = build_starter()
starter.save(MODEL_FILE)
print(f"{MODEL_FILE}: {starter.training.rows:,} utterances, {MODEL_FILE.stat().st_size / 1e6:.1f} MB")
print(f"{starter.labels['act'].held_out_accuracy:.1%} of the check set, with and without its punctuation")
