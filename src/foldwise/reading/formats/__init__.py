"""One reader for each kind of file or frame, other than delimited text."""
