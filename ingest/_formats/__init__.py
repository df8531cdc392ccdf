"""One module per format. Each lists its readers in READERS."""
