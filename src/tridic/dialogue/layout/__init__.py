"""From the lines of a page to utterances."""
