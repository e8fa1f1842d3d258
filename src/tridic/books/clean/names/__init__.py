"""The people in an author field, however a shop or a library wrote them."""
