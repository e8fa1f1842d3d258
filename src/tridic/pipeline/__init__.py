"""The one way from a file to its answers: read, find the columns, recall what was checked, predict, doubt, write."""
