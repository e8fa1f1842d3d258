"""Files to pages: images, PDF, Word and transcripts."""
