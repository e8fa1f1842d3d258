from tridic.books.classify.spelling import Choices, label_columns, standard_labels

__all__ = ["Choices", "label_columns", "standard_labels"]
