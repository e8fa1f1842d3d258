"""Labelling by people: which row to ask about next, the database of answers, and its export."""

from tridic.labelling.export import export_labels
from tridic.labelling.session import Session, open_session
from tridic.pipeline.memory.store import LabelStore

__all__ = ["LabelStore", "Session", "export_labels", "open_session"]
