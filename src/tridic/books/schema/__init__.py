"""What a book record is: its fields, ISBN, key and labels."""
