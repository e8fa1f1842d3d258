"""`books crawl`: saving the book pages of a shop, so that they can be parsed offline and again."""

from tridic.books.crawl.launch import Crawl, crawl_site

__all__ = ["Crawl", "crawl_site"]
