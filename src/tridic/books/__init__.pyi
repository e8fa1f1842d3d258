from .classify.sorting import classify_books as classify_books
from .classify.sorting import classify_file as classify_file
from .classify.training import train_books as train_books
from .clean.cleaning import clean_books as clean_books
from .crawl import crawl_site as crawl_site
from .importing import import_books as import_books
from .sheet import make_sheet as make_sheet
