"""`dialogue print`: transcripts as documents and worn page images."""
